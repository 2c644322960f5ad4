"""What all sources share, shown on Python toolsets."""

import asyncio

from agentsd.models import breaker
from tests.support.sandbox import eventually
from tests.support.skills import one_skill
from tests.support.toolsets import apply, call, declare, events, start


def declare_t(project, source, **keys):
    project.tools(source)
    (project.root / "agents.d/toolset.yaml").unlink()
    declare(project, "t", python="tools/t.py", **keys)


async def test_the_toolsets_timeout_holds_unless_the_tool_has_its_own(project):
    source = """
        @tool(effect="read")
        async def slow() -> None:
            await asyncio.sleep(600)

        @tool(effect="read", timeout="1m")
        async def patient() -> str:
            await asyncio.sleep(0.1)
            return "done"
    """
    declare_t(project, source, timeout=0.05)
    async with project.applied() as platform:
        assert "timed out after 0.05s" in (await call(platform, "t.slow")).error
        assert (await call(platform, "t.patient")).output == "done"


async def test_no_more_calls_than_the_cap_run_at_once(project):
    source = """
        running = []

        @tool
        async def work() -> int:
            running.append(1)
            await asyncio.sleep(0.05)
            at_once = len(running)
            running.pop()
            return at_once
    """
    declare_t(project, source, concurrency=2)
    async with project.applied(one_skill("x: {tool: t.work, each: [1, 2, 3, 4, 5, 6], concurrency: 6}")) as platform:
        assert max((await platform.run("a", skill="s")).output) == 2


async def test_a_write_that_runs_out_of_time_in_the_queue_is_not_in_doubt(project):
    source = """
        @tool
        async def work() -> None:
            log("began")
            while not (HERE / "go").exists():
                await asyncio.sleep(0.01)
    """
    declare_t(project, source, concurrency=1)
    async with project.applied(one_skill("x: {tool: t.work, timeout: 0.1}")) as platform:
        first = await start(platform, "t.work")
        await eventually(lambda: project.ledger)
        queued = await platform.run("a", skill="s")
        project.write("go", "")
        assert (queued.status, queued.fault) == ("failed", "timeout")
        assert (await platform.runs.finish(first.id)).status == "succeeded"
        assert project.ledger == ["began"]


async def test_the_breaker_counts_outages_and_not_errors_and_closes_after_a_probe(project, monkeypatch):
    source = """
        @tool(effect="read", timeout=0.5)
        async def ask(how: str) -> str:
            log(how)
            if how == "slow":
                await asyncio.sleep(600)
            if how != "well":
                raise {"error": ToolError, "lost": OutcomeUnknown}[how]("no luck")
            return "fine"
    """
    declare_t(project, source)
    async with project.applied() as platform:
        toolset = (await platform.core.current()).revision.toolsets.resources["t"]
        for how in ["lost"] * 4 + ["error"] * 6 + ["lost"] * 4:
            await call(platform, "t.ask", how=how)
        assert platform.core.sources.unavailable("t", toolset) is None
        await call(platform, "t.ask", how="slow")
        assert "last 5 calls failed: t.ask timed out" in (await call(platform, "t.ask", how="well")).error
        assert "last 5 calls failed" in platform.core.sources.unavailable("t", toolset)
        assert "well" not in project.ledger

        now = breaker.time.monotonic
        monkeypatch.setattr(breaker, "time", type("Later", (), {"monotonic": lambda: now() + breaker.PAUSE}))
        assert (await call(platform, "t.ask", how="well")).output == "fine"
        health = [(it.data["name"], it.data["state"]) for it in await events(platform, "toolset.health")]
        assert health == [("t", "down"), ("t", "up")]


async def test_a_slow_source_does_not_hold_up_another(project):
    project.write("tools/u.py", "from agentsd import tool\n@tool\ndef quick() -> int:\n    return 1\n")
    declare(project, "u", python="tools/u.py")
    source = """
        while (HERE / "hold").exists():
            log("held")
            time.sleep(0.05)

        @tool
        def slow() -> int:
            return 2
    """
    declare_t(project, source)
    await asyncio.to_thread(project.cli, "apply", "--yes")
    hold = project.write("hold", "")
    async with project.open() as platform:
        slow = await start(platform, "t.slow")
        await eventually(lambda: project.ledger)
        assert (await call(platform, "u.quick")).output == 1
        hold.unlink()
        assert (await platform.runs.finish(slow.id)).output == 2


async def test_an_edit_takes_effect_when_it_is_applied(project):
    code = "@tool\ndef version() -> int:\n    return {}\n"
    declare_t(project, code.format(1))
    async with project.applied() as platform:
        declare_t(project, code.format(2))
        assert (await call(platform, "t.version")).output == 1
        await apply(platform)
        assert (await call(platform, "t.version")).output == 2
