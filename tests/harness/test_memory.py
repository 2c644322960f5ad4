import asyncio

from agentsd import ToolContext, ToolError, tool
from agentsd.harness import Memory
from tests.reconciler.plans import widened
from tests.support.harnesses import Relay, connected, pin
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.skills import one_skill
from tests.support.toolsets import apply, call, declare, events


@tool(effect="idempotent")
def use(name: str, arguments: dict, context: ToolContext) -> object:
    return asyncio.run(Memory(context).call(name, **arguments))


@tool(effect="read")
async def peek(context: ToolContext) -> None:
    memory = Memory(context)
    await memory.set("n", await memory.get("n", 5))


class Counter:
    """Adds twice, with a pause between."""

    def __init__(self):
        self.sums, self.may_go_on, self.failures = [], asyncio.Event(), 0

    @tool(effect="idempotent", retry={"attempts": 2, "backoff": 0.01})
    async def twice(self, context: ToolContext) -> list[float]:
        memory = Memory(context)
        self.sums.append(await memory.increment("n"))
        await self.may_go_on.wait()
        self.sums.append(await memory.increment("n"))
        if self.failures:
            self.failures -= 1
            raise ToolError("once more")
        return self.sums[-2:]

    @tool(effect="idempotent")
    async def by_hand(self, context: ToolContext) -> None:
        memory = Memory(context)
        await memory.set("n", await memory.get("n", 0) + 1)
        self.sums.append(await memory.get("n"))
        await self.may_go_on.wait()


async def test_a_call_has_its_agents_memory_for_its_user_and_only_as_granted(project):
    declare(project, "r", remote={})
    grants = "[{allow: 'r.*'}, {allow: memory.get}, {allow: memory.set}, {allow: memory.keys, approval: required}]"
    step = "x: {tool: r.use, with: {name: set, arguments: {key: city, value: Oslo}}}"
    project.manifests(one_skill(step, grants=grants))
    async with hosted(project) as (platform, api):
        await apply(platform)
        async with connected(platform, api.base_url, tools=[use, peek]):
            await pin(platform)
            assert "needs `remote: {memory: true}`" in (await platform.run("a", skill="s")).error
            project.write("agents.d/r.yaml", "{kind: Toolset, name: r, remote: {memory: true}}")
            assert "may use its callers' memory" in str(widened(await platform.plan()))
            await apply(platform)

            run = await platform.run("a", skill="s", user="ada")
            assert (run.status, run.usage.tool_calls) == ("succeeded", 2)
            assert await platform.memory.get("a", "city", user="ada") == "Oslo"
            [traced] = (await platform.reports.trace(run.id)).children
            assert [it.name for it in traced.children] == ["r.use", "memory.set"]
            assert [it["tool"] for it in (await platform.reports.as_test(run.id, "t"))["stubs"]] == ["r.use"]
            as_nobody = await call(platform, "r.use", name="get", arguments={"key": "city", "default": "unset"})
            assert as_nobody.output == "unset"

            refusals = {"delete": "not granted", "keys": "needs approval", "get": "wrong arguments", "x": "no tool"}
            for name, reason in refusals.items():
                assert reason in (await call(platform, "r.use", name=name, arguments={})).error
            assert "memory.set is denied: the effect of r.peek is `read`" in (await call(platform, "r.peek")).error
            assert await platform.memory.list("a") == []


async def test_neither_a_lost_reply_nor_a_retry_repeats_an_effect(project):
    declare(project, "r", remote={"memory": True, "grace": "2m"})
    project.manifests(one_skill("x: {tool: r.twice}"))
    counter = Counter()
    async with hosted(project) as (platform, api), Relay(api.base_url.port) as relay:
        await apply(platform)
        async with connected(platform, relay.url, tools=[counter.twice]):
            await pin(platform)
            counter.failures = 1
            run = await platform.runs.start("a", skill="s")
            await eventually(lambda: counter.sums)
            relay.swallowed = []
            counter.may_go_on.set()
            await eventually(lambda: sum(map(len, relay.swallowed)) > 8)  # more than a ping
            relay.cut()
            relay.is_open = True
            assert (await platform.runs.finish(run.id)).output == [1, 2]
            assert (counter.sums, await platform.memory.get("a", "n")) == ([1, 2, 1, 2], 2)
            assert len(await events(platform, "memory.set")) == 2


async def test_a_call_that_is_made_again_after_a_crash_repeats_no_effect(project):
    declare(project, "r", remote={"memory": True, "grace": "2m"})
    counter = Counter()
    async with hosted(project) as (platform, api):
        await apply(platform)
        async with connected(platform, api.base_url, tools=[counter.by_hand]):
            await pin(platform)

    server = await asyncio.to_thread(project.serve)
    async with connected(platform, server.api.base_url, tools=[counter.by_hand]):
        run_id = server.api.post("/api/v1/tools/r.by_hand/start", json={"agent": "a"}).json()["id"]
        await eventually(lambda: counter.sums)
        server.kill()

    counter.may_go_on.set()
    async with hosted(project) as (platform, api), connected(platform, api.base_url, tools=[counter.by_hand]):
        assert (await platform.runs.finish(run_id)).status == "succeeded"
        assert (counter.sums, await platform.memory.get("a", "n")) == ([1, 1], 1)
