"""What holds alike for every protocol, each through its ecosystem's own client."""

import asyncio
import subprocess
import sys
from functools import partial

import grpc
import pytest
from a2a import types
from a2a.client import A2AClientError

from agentsd.api.operation import MAX_BODY_BYTES
from agentsd.contracts.errors import AgentsdError, Overloaded
from agentsd.service.beginnings import Beginnings
from tests.support.protocols import (
    a2a_client,
    a2a_message,
    bearer,
    grpc_client,
    mcp_client,
    openai_client,
    served,
)
from tests.support.sandbox import PATIENCE, eventually

TRACE = {"x-request-id": "r-1"}


class Refused(Exception):
    """With the HTTP status that it is, or stands for."""


class RunFailed(Exception):
    pass


async def by_openai(server, token, stream=False):
    import openai

    async with openai_client(server.url, token, default_headers=TRACE) as client:
        try:
            messages = [{"role": "user", "content": "Hi"}]
            reply = await client.chat.completions.create(model="a", messages=messages, stream=stream)
            if stream:
                return "".join([chunk.choices[0].delta.content or "" async for chunk in reply])
            return reply.choices[0].message.content
        except openai.APIError as error:
            if error.code == "run_failed":
                raise RunFailed(error.message) from None
            raise Refused({"invalid_api_key": 401, "forbidden": 403}[error.code]) from None


async def by_mcp(server, token, mode="auto"):
    statuses = []

    async def note(response):
        statuses.append(response.status_code)

    try:
        async with mcp_client(server.url, token, TRACE, {"response": [note]}, mode=mode) as client:
            result = await client.call_tool("a", {"message": "Hi"})
    except Exception:
        raise Refused(statuses[-1]) from None
    if result.is_error:
        raise RunFailed(result.content[0].text)
    return result.content[0].text


async def by_a2a(server, token, streaming=False):
    try:
        async with a2a_client(server.url, token, headers=TRACE, streaming=streaming) as client:
            answers = [it async for it in client.send_message(a2a_message("Hi"))]
    except A2AClientError as error:
        raise Refused(error.__cause__.response.status_code) from None
    if streaming and answers[-1].status_update.status.state == types.TaskState.TASK_STATE_WORKING:
        raise Refused("the stream ended before the task")
    status = (answers[-1].status_update if streaming else answers[-1].task).status
    if status.state == types.TaskState.TASK_STATE_FAILED:
        raise RunFailed(status.message.parts[0].text)
    artifacts = [it.artifact_update.artifact for it in answers] if streaming else answers[-1].task.artifacts
    return "".join(part.text for artifact in artifacts for part in artifact.parts)


async def by_grpc(server, token, stream=False):
    async with grpc_client(server.grpc_port) as (agents, messages):
        request, metadata = messages.RunRequest(agent="a", message="Hi"), tuple((bearer(token) | TRACE).items())
        try:
            if stream:
                return "".join([update.text async for update in agents.Stream(request, metadata=metadata)])
            return (await agents.Run(request, metadata=metadata)).text
        except grpc.aio.AioRpcError as error:
            if error.code() == grpc.StatusCode.ABORTED:
                raise RunFailed(error.details()) from None
            statuses = {"UNAUTHENTICATED": 401, "PERMISSION_DENIED": 403, "RESOURCE_EXHAUSTED": 429}
            raise Refused(statuses[error.code().name]) from None


# How each asks, and what becomes of the run when the caller leaves.
PROTOCOLS = {
    "openai": (by_openai, "cancelled"),
    "openai-stream": (partial(by_openai, stream=True), "cancelled"),
    "mcp": (by_mcp, "cancelled"),
    "mcp-session": (partial(by_mcp, mode="legacy"), "cancelled"),
    "a2a": (by_a2a, "running"),
    "a2a-stream": (partial(by_a2a, streaming=True), "running"),
    "grpc": (by_grpc, "running"),
    "grpc-stream": (partial(by_grpc, stream=True), "running"),
}


def listeners(platform):
    """All that a caller could leave behind, but for sse-starlette's one watcher of the whole process."""
    tasks = [it for it in asyncio.all_tasks() if "_shutdown_watcher" not in repr(it)]
    kept = platform.core.shared(Beginnings).queued  # each of these has an observer that is the run's own
    return (
        len(tasks),
        [root for root, its in platform.core.store._observers.items() if root and len(its) > bool(kept(root))],
        len(platform.core.deployments.on_change),
    )


@pytest.mark.parametrize("protocol", PROTOCOLS)
async def test_tokens_answers_failures_and_callers_that_leave(project, model, protocol):
    ask, when_left = PROTOCOLS[protocol]
    async with served(project, with_grpc="grpc" in protocol) as server:
        platform, token = server.platform, await server.token("site", "run")
        for wrong, status in ((None, 401), ("nonsense", 401), (await server.token("reader", "read"), 403)):
            with pytest.raises(Refused, match=str(status)):
                await ask(server, wrong)
        assert not await platform.runs.list()

        model.say("Hello there.")
        assert await ask(server, token) == "Hello there."
        assert (await server.newest("succeeded")).by == "site"
        assert model.headers[-1]["x-request-id"] == "r-1"

        model.fail(400, "no such luck")
        with pytest.raises(RunFailed, match="no such luck"):
            await ask(server, token)
        assert len(await platform.runs.list()) == 2, "a failed run is not run again"

        before = listeners(platform)
        model.say("Too late.", delay=PATIENCE)
        asking = asyncio.create_task(ask(server, token))
        await eventually(lambda: len(model.requests) == 3)
        asking.cancel()
        await asyncio.wait([asking])
        await eventually(lambda: not listeners(platform)[1])
        run = await server.newest(when_left)
        if when_left == "running":
            await platform.runs.cancel(run.id)
        await eventually(lambda: all(now <= was for now, was in zip(listeners(platform), before, strict=True)))

        model.say("Too late.", delay=PATIENCE)
        asking = asyncio.create_task(ask(server, token))
        await eventually(lambda: len(model.requests) == 4)
        await platform.tokens.revoke("site")
        with pytest.raises(Refused):
            await asyncio.wait_for(asking, PATIENCE / 2)
        await platform.runs.cancel((await server.newest("running")).id)


async def test_the_limits_of_the_api_hold(project, monkeypatch):
    def full():
        raise Overloaded("too many runs")

    async def endless():
        for _ in range((MAX_BODY_BYTES >> 20) + 1):
            yield b" " * (1 << 20)

    async with served(project, with_grpc=True) as server:
        for path in ("/v1/chat/completions", "/mcp", "/a2a/a"):
            assert (await server.api.post(path, content=endless())).status_code == 413
            assert (await server.api.post(path, content="[" * 1000 + "]" * 1000)).status_code == 400

        monkeypatch.setattr(server.platform.core, "check_backlog", full)
        asked = {"model": "a", "messages": [{"role": "user", "content": "Hi"}]}
        refusal = await server.api.post("/v1/chat/completions", json=asked)
        assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        with pytest.raises(Refused, match="429"):
            await by_a2a(server, server.root)
        with pytest.raises(RunFailed, match="too many runs"):
            await by_mcp(server, server.root)
        with pytest.raises(Refused, match="429"):
            await by_grpc(server, server.root)


async def test_a_missing_extra_is_named(project, monkeypatch):
    from agentsd.server.serve import listen, serve

    for name in ("a2a", "grpc"):
        monkeypatch.setitem(sys.modules, name, None)
        monkeypatch.delitem(sys.modules, f"agentsd.server.protocols.{name}", raising=False)
    async with served(project) as server:
        assert "agentsd[a2a]" in (await server.api.get("/a2a/a/.well-known/agent-card.json")).json()["error"]["message"]
        with listen("127.0.0.1", 0) as listener, pytest.raises(AgentsdError, match=r"agentsd\[grpc\]"):
            await serve(server.platform, listener, grpc_port=0)


def test_serving_imports_no_sdk(project):
    code = "import sys, agentsd.server.serve; print(sorted({'a2a', 'grpc', 'mcp', 'openai'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "[]\n"
