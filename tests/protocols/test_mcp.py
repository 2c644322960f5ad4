import asyncio
import json
import os
import shutil
import subprocess
import sys

import mcp
import mcp_types as types
import pytest
from mcp.shared.exceptions import MCPError

from agentsd.server import serve
from tests.support.protocols import MANIFESTS, bearer, mcp_client, served
from tests.support.sandbox import PATIENCE, eventually

TOOLS = ["a", "a_add", "a_ask", "a_guarded", "a_nap", "b"]
SCENARIOS = (
    "server-initialize",
    "ping",
    "tools-list",
    "tools-call-simple-text",
    "tools-call-error",
    "tools-call-with-progress",
    "server-sse-multiple-streams",
    "dns-rebinding-protection",
)
CONFORMING = """
    {kind: Agent, name: test, skills: [simple_text, error_handling, tool_with_progress]}
    ---
    {kind: Skill, name: simple_text, steps: {say: {value: Some text.}}}
    ---
    {kind: Skill, name: error_handling, steps: {divide: {value: "{{ 1 / (run.id | length - 24) }}"}}}
    ---
    kind: Skill
    name: tool_with_progress
    steps: {one: {value: 1}, two: {value: 2, after: [one]}, three: {value: 3, after: [two]}}
"""


async def names(client):
    return sorted(tool.name for tool in (await client.list_tools()).tools)


async def use_tools(client):
    assert await names(client) == TOOLS
    add = next(tool for tool in (await client.list_tools()).tools if tool.name == "a_add")
    assert (add.input_schema["properties"], add.input_schema["required"]) == ({"n": {"type": "integer"}}, ["n"])
    progress = []

    async def note(count, total, message):
        progress.append(message)

    result = await client.call_tool("a_add", {"n": 1}, progress_callback=note)
    assert result.structured_content == {"next": 2, "said": "n is 1"}
    await eventually(lambda: "a: step sum" in progress)
    for name, arguments, words in (("a_add", {}, "wrong inputs"), ("a", {}, "message"), ("a_guarded", {}, "approval")):
        result = await client.call_tool(name, arguments)
        assert result.is_error and words in result.content[0].text
    with pytest.raises(MCPError, match="unknown tool"):
        await client.call_tool("a_part")


async def add_agent(project, platform):
    project.write("agents.d/c.yaml", "{kind: Agent, name: a_add}")
    await platform.apply(await platform.plan())


async def test_agents_and_skills_are_tools_and_a_subscriber_hears_of_an_apply(project, model):
    async with served(project) as server, mcp_client(server.url, server.root) as client:
        await use_tools(client)
        for said in ("One.", "Two."):
            model.say(said)
            await client.call_tool("b", {"message": "Hi", "thread": "t"})
        assert len(model.requests[-1]["messages"]) == 3
        async with client.listen(tools_list_changed=True) as changes:
            await add_agent(project, server.platform)
            await anext(aiter(changes))
        assert {"a_add", "a.add"} <= set(await names(client))
        assert (await client.call_tool("a.add", {"n": 2})).structured_content["next"] == 3


async def test_a_session_hears_of_an_apply_and_belongs_to_its_token(project):
    heard, sessions = [], []

    async def hear(message):
        heard.append(message)

    async def note(response):
        if response.request.method == "GET":
            sessions.append(response.request.headers["mcp-session-id"])

    async with (
        served(project) as server,
        mcp_client(server.url, server.root, hooks={"response": [note]}, mode="legacy", message_handler=hear) as client,
    ):
        await use_tools(client)
        await eventually(lambda: sessions)
        await add_agent(project, server.platform)
        await eventually(lambda: any(isinstance(it, types.ToolListChangedNotification) for it in heard))
        headers = bearer(await server.token("other", "run")) | {"mcp-session-id": sessions[0]}
        assert (await server.api.delete("/mcp", headers=headers)).status_code == 404


@pytest.mark.parametrize("mode", [{}, {"mode": "legacy"}])
async def test_a_page_of_another_site_is_refused_even_with_a_token(project, mode):
    statuses = []

    async def note(response):
        statuses.append(response.status_code)

    async with served(project) as server:
        for headers in ({"origin": "http://localhost:6274"}, {"host": "agents.example.com"}):
            async with mcp_client(server.url, server.root, headers, **mode) as client:
                assert await names(client) == TOOLS
        for origin in ("http://localhost.example.com", "null"):
            with pytest.raises((MCPError, ExceptionGroup)):
                async with mcp_client(server.url, server.root, {"origin": origin}, {"response": [note]}, **mode):
                    pass
    assert set(statuses) == {403}


def over_stdio(project, *options, token=""):
    arguments = ["-m", "agentsd_cli", "-C", str(project.root), *options, "mcp"]
    env = dict(os.environ) | ({"PLATFORM_TOKEN": token} if token else {})
    return mcp.Client(mcp.StdioServerParameters(command=sys.executable, args=arguments, env=env))


async def cancel_a_call(client, model, platform):
    model.say("Too late.", delay=PATIENCE)
    calling = asyncio.create_task(client.call_tool("b", {"message": "Hi"}))
    await eventually(lambda: model.requests)
    calling.cancel()

    async def cancelled():
        return await platform.runs.list(status="cancelled")

    await eventually(cancelled)


async def test_stdio_needs_no_server_and_waits_out_a_sleep(project, model):
    async with project.applied(MANIFESTS) as platform, over_stdio(project) as client:
        await use_tools(client)
        assert (await client.call_tool("a_nap")).content[0].text == "rested"
        await cancel_a_call(client, model, platform)
        async with client.listen(tools_list_changed=True) as changes:
            await add_agent(project, platform)
            await anext(aiter(changes))


async def test_stdio_relays_to_a_server_with_a_run_token(project, model):
    async with served(project) as server:
        token = await server.token("desk", "run")
        async with over_stdio(project, "--server", server.url, token=token) as client:
            await use_tools(client)
            await cancel_a_call(client, model, server.platform)
            async with client.listen(tools_list_changed=True) as changes:
                await add_agent(project, server.platform)
                await anext(aiter(changes))
        assert {run.by for run in await server.platform.runs.list()} == {"desk"}
        env = {"PLATFORM_TOKEN": await server.token("reader", "read")}
        refused = await asyncio.to_thread(project.cli, "--server", server.url, "mcp", code=1, env=env)
        assert "scope `run`" in refused.stderr


async def test_the_conformance_suite_passes_for_what_is_declared(project, monkeypatch):
    program = shutil.which("conformance") or pytest.skip("npm's @modelcontextprotocol/conformance is not on the path")
    create_app = serve.create_app

    def with_token(daemon):
        """The suite has no option for a header."""
        app, header = create_app(daemon), (b"authorization", f"Bearer {daemon.token}".encode())

        async def adding(scope, receive, send):
            await app(scope | {"headers": [*scope["headers"], header]}, receive, send)

        return adding

    monkeypatch.setattr(serve, "create_app", with_token)
    async with served(project, CONFORMING) as server:
        for scenario in SCENARIOS:
            command = [program, "server", "--url", f"{server.url}/mcp", "--scenario", scenario]
            done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, cwd=project.root)
            assert done.returncode == 0 and " 0 failed" in done.stdout, done.stdout + done.stderr
        assert [run.status for run in await server.platform.runs.list()] == ["succeeded", "failed", "succeeded"]


async def test_stdio_ends_with_its_input_or_on_a_signal(project):
    async with project.applied(MANIFESTS):
        pass
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "c", "version": "1"}}
    for end, code in ((lambda it: it.stdin.close(), 0), (lambda it: it.terminate(), 130)):
        process = project.spawn("mcp", stdin=subprocess.PIPE)
        for message in ({"id": 1, "method": "initialize", "params": hello}, {"method": "notifications/initialized"}):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=process.stdin, flush=True)
        assert json.loads(process.stdout.readline())["result"]["capabilities"]["tools"] == {"listChanged": True}
        end(process)
        assert process.wait(PATIENCE) == code
        assert "Traceback" not in process.stderr.read()
