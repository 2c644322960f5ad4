import asyncio
import json
import re
from pathlib import Path

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.harnesses import Relay
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

PROJECT = """
kind: Agent
name: assistant
skills: [count, forget]
grants: [{allow: memory.increment}, {allow: memory.delete, approval: required}]
---
{kind: Skill, name: count, steps: {x: {tool: memory.increment, with: {key: count}}}}
---
{kind: Skill, name: forget, steps: {x: {tool: memory.delete, with: {key: count}}}}
"""


async def test_runs_streams_approvals_memory_pages_retries_and_refusals(project, model, node):
    async with (
        hosted(project, PROJECT) as (platform, api),
        node("client", api.base_url, platform.core.folder.token()) as program,
    ):
        assert await program.output() == ""
        assert len(await platform.runs.list()) == 9


async def test_the_examples_in_the_readme_and_the_docs(project, model, node):
    model.say("Nothing.")
    model.say("There is no more.")
    async with hosted(project, PROJECT) as (platform, api):
        async with node("readme-client", api.base_url, platform.core.folder.token()) as program:
            printed = await program.output()
        assert printed.startswith("Nothing.\n") and "memory.increment" in printed
        assert await platform.memory.get("assistant", "city", user="ada") == "Oslo"
        model.say("Little.")
        async with node("readme-protocols", api.base_url, platform.core.folder.token()) as program:
            assert await program.output() == "Little.\n"


async def test_a_reply_goes_on_across_a_dropped_connection_with_no_piece_repeated(project, node):
    pieces = asyncio.Queue()

    async def reply(request):
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        piece = True
        while piece:
            piece = await pieces.get()
            choice = {"index": 0, "delta": {"content": piece}, "finish_reason": None if piece else "stop"}
            await response.write(f"data: {json.dumps({'choices': [choice]})}\n\n".encode())
        await response.write(b"data: [DONE]\n\n")
        return response

    async with RawTestServer(reply) as slow:
        model = f"---\n{{kind: Model, name: default, model: openai/slow, base_url: '{slow.make_url('/v1')}'}}"
        async with (
            hosted(project, PROJECT + model) as (platform, api),
            Relay(api.base_url.port) as relay,
            node("stream", relay.url, platform.core.folder.token()) as program,
        ):
            pieces.put_nowait("one,")
            await program.says("one,")
            relay.swallowed = []
            pieces.put_nowait("two,")
            await eventually(lambda: b"two," in b"".join(relay.swallowed))
            relay.cut()
            relay.is_open = True
            await program.says("two,")
            pieces.put_nowait("")
            assert await program.output() == "one,two,\n"


def test_the_lock_file_names_no_registry():
    lock = (Path(__file__).parents[2] / "sdk/typescript/package-lock.json").read_text()
    assert '"integrity"' in lock
    assert not re.search(r'"resolved"|\.tgz', lock)


def test_the_client_imports_nothing_that_a_browser_lacks(programs):
    dist = programs / "agentsd" / "dist"
    imported = {name for file in dist.glob("*.js") for name in re.findall(r'from "(.*?)"', file.read_text())}
    assert imported and all(name.startswith("./") and "harness" not in name for name in imported)
