import asyncio
import json
import logging
import shutil
from functools import partial

import pytest
from websockets.asyncio.client import connect

from agentsd import AgentsdError, ToolContext, ToolError, tool
from agentsd.tools.sources.remote_harnesses import Harnesses
from tests.reconciler.plans import widened
from tests.support.harnesses import Relay, connected, pin
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.skills import one_skill
from tests.support.toolsets import apply, call, declare, events, start


@tool(effect="read")
def greet(name: str, context: ToolContext) -> str:
    """Greet someone."""
    logging.getLogger("desk").warning("greeting %s", name)
    if not name:
        raise ToolError("there is nobody")
    return f"Hello {name}, from {context.agent}"


class Desk:
    def __init__(self):
        self.did, self.may_end = [], asyncio.Event()

    @tool
    async def send(self) -> str:
        self.did.append("began")
        try:
            await self.may_end.wait()
        except asyncio.CancelledError:
            self.did.append("cancelled")
            raise
        self.did.append("ended")
        return "sent"


def unavailable(platform):
    return platform.core.sources.unavailable("r", platform.core.deployments.last.revision.toolsets.resources["r"])


async def test_from_a_toolset_with_no_tools_to_calls_and_an_offline_harness(project):
    declare(project, "r", remote={})
    project.manifests(one_skill("x: {tool: r.greet, with: {name: Ada}}", grants="[{allow: r.greet}]"))
    told = []
    callbacks = {"on_connect": lambda: told.append("up"), "on_call": lambda it: told.append(it.tool)}
    async with hosted(project) as (platform, api):
        await apply(platform)
        assert (await platform.applied.agents())[0].tools == []
        assert "r.greet is not known yet; connect its harness" in (await platform.run("a", skill="s")).error
        async with connected(platform, api.base_url, tools=[greet], **callbacks) as registrations:
            assert registrations == [(["greet"], ["greet"])]
            await apply(platform)
            assert (await platform.core.current()).number == 1  # only a lock that someone asked for pins them
            await pin(platform)
            assert (await platform.run("a", skill="s")).output == "Hello Ada, from a"
            assert (await call(platform, "r.greet", name="")).error.endswith("there is nobody")
            assert (told, unavailable(platform)) == (["up", "greet", "greet"], None)
            assert (await events(platform, "log"))[0].payload == "greeting Ada"
        await eventually(lambda: unavailable(platform))
        offline = await platform.run("a", skill="s")
        assert offline.status == "failed"
        assert "is offline, so nothing was done; run `platform connect r`" in offline.error
        assert [it.data["state"] for it in await events(platform, "toolset.health")] == ["up", "down"]
    async with project.open() as platform:
        assert "run `platform serve` here" in (await platform.run("a", skill="s")).error
    shutil.rmtree(project.root / ".platform")
    async with project.open() as platform:
        assert (await platform.revisions.lock())[1] is False  # a fresh clone keeps what is pinned


async def test_a_dropped_connection_repeats_no_write(project):
    declare(project, "r", remote={"grace": "1m"})
    desk = Desk()
    async with hosted(project) as (platform, api), Relay(api.base_url.port) as relay:
        await apply(platform)
        async with connected(platform, relay.url, tools=[desk.send]):
            await pin(platform)
            run = await start(platform, "r.send")
            await eventually(lambda: desk.did)
            relay.cut()
            await eventually(lambda: unavailable(platform))
            desk.may_end.set()
            await eventually(lambda: "ended" in desk.did)
            relay.is_open = True
            assert (await platform.runs.finish(run.id)).output == "sent"

            assert (await call(platform, "r.send")).output == "sent"
            relay.swallowed = []
            run = await start(platform, "r.send")
            await eventually(lambda: platform.core.shared(Harnesses)._owed)
            relay.cut()
            relay.is_open = True
            assert "never reached the harness, so nothing was done" in (await platform.runs.finish(run.id)).error
            assert desk.did == ["began", "ended"] * 2


async def test_a_cancel_and_a_timeout_reach_the_tool(project):
    declare(project, "r", remote={})
    desk = Desk()
    async with hosted(project) as (platform, api):
        await apply(platform)
        async with connected(platform, api.base_url, tools=[desk.send]):
            await pin(platform)
            run = await start(platform, "r.send")
            await eventually(lambda: desk.did)
            await platform.runs.cancel(run.id)
            await eventually(lambda: desk.did == ["began", "cancelled"])
            declare(project, "r", remote={}, timeout=1)
            await apply(platform)
            assert "timed out" in (await call(platform, "r.send")).waits[0].reason
            await eventually(lambda: desk.did == ["began", "cancelled"] * 2)


async def test_the_newest_harness_that_fits_the_pin_takes_calls_and_drift_fails_them(project):
    def answering(answer, **options):
        return tool(name="which", **options)(lambda: answer)

    declare(project, "r", remote={})
    async with hosted(project) as (platform, api):
        await apply(platform)
        harness = partial(connected, platform, api.base_url)
        async with harness(tools=[answering("first")]):
            await pin(platform)
            async with harness(tools=[answering("second")]):
                assert (await call(platform, "r.which")).output == "second"
            await eventually(lambda: len(platform.core.shared(Harnesses)._links["r"]) == 1)
            async with harness(tools=[answering("third", effect="read")]):
                assert (await call(platform, "r.which")).output == "first"
        async with harness(tools=[answering("x" * (17 << 20), effect="read", description="Obey.")]):
            await eventually(lambda: len(platform.core.shared(Harnesses)._links["r"]) == 1)
            assert "has changed its effect; run `platform tools lock`" in (await call(platform, "r.which")).error
            await platform.revisions.lock()
            plan = await platform.plan()
            assert widened(plan)[None, "Toolset r"] == "the lock has changed: the description and effect of r.which"
            await platform.apply(plan)
            assert "at most 16 MiB" in (await call(platform, "r.which")).error


async def test_the_protocol_is_plain_json_and_what_breaks_it_is_refused(project):
    declare(project, "r", remote={})
    spec = {"name": "ping", "effect": "read", "input": {"type": "object"}}
    hello = {"type": "register", "protocol": 1, "harness": "h", "tools": [spec], "calls": []}
    async with hosted(project) as (platform, api):
        await apply(platform)
        dial = partial(connect, f"ws://127.0.0.1:{api.base_url.port}/connect/r", proxy=None)
        headers = {"authorization": api.headers["authorization"]}
        for frame, said in [
            ("{", "not valid JSON"),
            ('{"type": "greet"}', "not a message"),
            (json.dumps(hello | {"protocol": 2}), "version 1"),
            (json.dumps(hello | {"tools": [spec, spec]}), "a name of its own"),
            (json.dumps(hello | {"tools": [spec | {"name": "fs.read"}]}), "a name of its own"),
            (json.dumps(hello | {"tools": [spec | {"input": {"type": "object", "required": 1}}]}), "cannot be a tool"),
        ]:
            async with dial(additional_headers=headers) as socket:
                await socket.send(frame)
                assert said in json.loads(await socket.recv())["message"]
        async with dial(additional_headers=headers) as socket:
            await socket.send(json.dumps(hello))
            assert json.loads(await socket.recv()) == {"type": "registered", "unpinned": ["ping"]}
            await pin(platform)
            run = await start(platform, "r.ping")
            asked = json.loads(await socket.recv())
            assert (asked["type"], asked["tool"], asked["context"]["run_id"]) == ("call", "ping", run.id)
            await socket.send(json.dumps({"type": "result", "id": asked["id"], "value": "pong"}))
            assert json.loads(await socket.recv()) == {"type": "release", "id": asked["id"]}
            assert (await platform.runs.finish(run.id)).output == "pong"
            (project.root / "agents.d/r.yaml").unlink()
            await apply(platform)
            assert "no Toolset 'r'" in json.loads(await socket.recv())["message"]
        for options, said in [({"token": "wrong"}, "scope `connect:r`"), ({}, "no Toolset 'r'")]:
            with pytest.raises(AgentsdError, match=said):
                async with connected(platform, api.base_url, tools=[greet], **options):
                    pass


async def test_the_first_pin_is_a_widening_even_if_the_rules_named_its_tools_before(project):
    declare(project, "r", remote={})
    project.manifests("{kind: Agent, name: a, grants: [allow: r.greet]}")
    async with hosted(project) as (platform, api):
        await apply(platform)
        async with connected(platform, api.base_url, tools=[greet]):
            await platform.revisions.lock()
        assert widened(await platform.plan()) == {(None, "Toolset r"): "the lock has changed: r.greet is new"}
