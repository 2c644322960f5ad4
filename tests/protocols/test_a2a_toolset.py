from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.support.protocols import served
from tests.support.sandbox import PATIENCE, eventually

CALLER = """
    {kind: Toolset, name: far, a2a: {url: "%s", secret: FAR_TOKEN}}
    ---
    {kind: Agent, name: caller, skills: [send], grants: [{allow: far.send}]}
    ---
    kind: Skill
    name: send
    inputs: {task: {type: string, default: ""}}
    steps:
      go: {tool: far.send, with: {message: Oslo, task: "{{ inputs.task }}"}, retry: {attempts: 3, backoff: 1ms}}
"""


async def test_an_agent_talks_to_one_on_a_server_and_answers_its_question(project, model, monkeypatch):
    async with served(project) as server:
        platform = server.platform
        monkeypatch.setenv("FAR_TOKEN", await server.token("peer", "run", "approve"))
        project.write("agents.d/caller.yaml", CALLER % f"{server.url}/a2a/a")
        plan = await platform.plan()
        assert f"FAR_TOKEN is sent to {server.url}/a2a/a" in str(plan.permissions)
        await platform.apply(plan)

        model.call(("human_ask", {"question": "Which city?"}))
        model.say("Cold.")
        asked = (await platform.run("caller", skill="send")).output
        assert asked["state"] == "input_required" and "Which city?" in asked["text"]
        done = (await platform.run("caller", skill="send", inputs={"task": asked["task"]})).output
        assert (done["state"], done["text"], done["context"]) == ("completed", "Cold.", asked["context"])

        model.fail(400, "no such luck")
        assert "no such luck" in (await platform.run("caller", skill="send")).error
        assert len(await platform.runs.list("a")) == 2


async def test_the_remote_task_ends_with_a_call_that_is_cancelled_or_times_out(project, model, monkeypatch):
    async with served(project) as server:
        platform = server.platform
        monkeypatch.setenv("FAR_TOKEN", await server.token("peer", "run"))
        manifests = CALLER % f"{server.url}/a2a/a"
        project.write("agents.d/caller.yaml", manifests)
        await platform.apply(await platform.plan())
        model.say("Too late.", delay=PATIENCE)
        run = await platform.runs.start("caller", skill="send")
        await eventually(lambda: model.requests)
        await platform.runs.cancel(run.id)
        await server.newest("cancelled")

        project.write("agents.d/caller.yaml", manifests.replace("name: far,", "name: far, timeout: 3s,"))
        await platform.apply(await platform.plan())
        model.say("Too late.", delay=PATIENCE)
        run = await platform.run("caller", skill="send")
        assert [wait.kind for wait in run.waits] == ["unknown"]
        await server.newest("cancelled")
        model.say("Cold.")
        assert (await platform.waits.resume(run.id, retry=True)).output["text"] == "Cold."


@asynccontextmanager
async def peer(answer, named=None):
    """An agent whose card names `named`, or else itself. Yields its address and the requests to it."""
    seen = []

    async def handle(request):
        seen.append(request.method)
        if request.method == "POST":
            return await answer(request)
        interface = {"url": named or f"http://{request.host}/", "protocolBinding": "JSONRPC", "protocolVersion": "1.0"}
        return web.json_response({"name": "far", "supportedInterfaces": [interface]})

    runner = web.ServerRunner(web.Server(handle))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        yield f"http://127.0.0.1:{runner.addresses[0][1]}", seen
    finally:
        await runner.cleanup()


@pytest.mark.parametrize("trouble", ["card", "redirect", "hang-up", "500"])
async def test_the_secret_stays_at_its_origin_and_a_message_is_sent_once(project, monkeypatch, trouble):
    monkeypatch.setenv("FAR_TOKEN", "a-secret-token")

    async def answer(request):
        if trouble == "hang-up":
            request.transport.close()
        return web.Response(status=307 if trouble == "redirect" else 500, headers={"location": elsewhere})

    async with (
        peer(None) as (elsewhere, leaked),
        peer(answer, elsewhere if trouble == "card" else None) as (url, seen),
        project.applied(CALLER % url) as platform,
    ):
        run = await platform.run("caller", skill="send")
    assert not leaked
    if trouble == "card":
        assert "nothing was sent" in run.error and seen == ["GET"]
    else:
        assert [wait.kind for wait in run.waits] == ["unknown"] and seen == ["GET", "POST"]
