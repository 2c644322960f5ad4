"""A run that is replayed, as after any wait, does just what it did the first time."""

import asyncio
import random
from textwrap import dedent

import pytest

from tests.support.effort import cases
from tests.support.sandbox import eventually
from tests.support.skills import one_skill, run_skill

TOOLS = """
    @tool
    async def do(name: str, fail_times: int = 0, seconds: float = 0) -> str:
        count = log(name)
        await asyncio.sleep(seconds)
        if count <= fail_times:
            raise ToolError(f"{name} broke")
        return name

    @tool
    async def stubborn(how: str) -> str:
        log("in")
        try:
            await asyncio.sleep(60)
        except asyncio.CancelledError:
            if how == "raise":
                raise RuntimeError("closing failed") from None
        return "partial"

    @tool
    def odd():
        log("charged")
        return object()
"""
OUTCOME = """["{{ steps.x }}", "{{ errors.x }}"]"""


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


def random_skill(chance, name, inner):
    """Steps that race each other, fail, are retried, tolerated or skipped, and fan out."""
    steps = []
    for number in range(chance.randint(2, 5)):
        options = [f"after: {[f's{other}' for other in range(number) if chance.random() < 0.4]}"]
        options += ["retry: {attempts: 2, backoff: 0}"] * (chance.random() < 0.4)
        options += ["on_error: continue"] * (chance.random() < 0.3)
        options += ["when: false"] * (chance.random() < 0.1)
        if inner and chance.random() < 0.6:
            options.append(f"tool: skill.{inner.pop()}")
        else:
            each = chance.random() < 0.3
            options += ["each: [0, 1, 2, 3], concurrency: 2"] * each
            fails = chance.choice([0, 0, 1, 2, 9])
            label, fails = (
                (f"{name}{number}", fails)
                if not each
                else (f"{name}{number}-{{{{ item }}}}", f"'{{{{ {fails} * (item == 1) }}}}'")
            )
            options.append(
                f"tool: t.do, with: {{name: '{label}', fail_times: {fails}, seconds: {chance.choice([0, 0.01, 0.03])}}}"
            )
        steps.append(f"s{number}: {{{', '.join(options)}}}")
    return f"{{kind: Skill, name: {name}, steps: {{{', '.join(steps)}}}}}"


def random_run(seed):
    """The skill `sSEED`, and those that it calls."""
    chance, (top, *inner) = random.Random(seed), (f"s{seed}-{name}" for name in ("top", "p", "q"))
    run = f"""
        kind: Skill
        name: s{seed}
        steps:
          x: {{tool: skill.{top}, on_error: continue, retry: {{attempts: 2, backoff: 0}}}}
          before: {{tool: memory.set, with: {{key: s{seed}, value: {OUTCOME}}}}}
          pause: {{tool: human.ask, with: {{question: Well}}, after: before}}
        output: {OUTCOME}
    """
    return [dedent(run), random_skill(chance, top, inner.copy()), *(random_skill(chance, it, []) for it in inner)]


@pytest.mark.parametrize("batch", range(cases(1)))
async def test_a_replay_makes_no_call_and_reaches_the_same_result(project, batch):
    seeds = range(15 * batch, 15 * (batch + 1))
    skills = "\n---\n".join(skill for seed in seeds for skill in random_run(seed))
    async with project.applied(one_skill("x: {value: 1}", others=skills)) as platform:
        runs = await asyncio.gather(*(platform.run("a", skill=f"s{seed}") for seed in seeds))
        ledger = project.ledger
        replays = await asyncio.gather(*(platform.waits.decide(run.id, "answer", text="Yes.") for run in runs))
        assert project.ledger[len(ledger) :] == []
        for run in replays:
            assert (run.status, run.output) == ("succeeded", await platform.memory.get("a", run.skill)), run.skill


async def test_a_step_held_back_by_a_failure_stays_so_while_the_run_waits_on_an_unknown_outcome(project):
    steps = """
        prepare: {tool: t.do, with: {name: prepare, seconds: 0.05}}
        mail: {tool: t.do, with: {name: mail}, after: prepare}
        doubt: {tool: t.do, with: {name: doubt, seconds: 60}, timeout: 200ms}
        check: {tool: t.do, with: {name: check, fail_times: 1}}
    """
    async with project.applied(one_skill(steps)) as platform:
        run = await platform.run("a", skill="s")
        assert ((await platform.waits.resume(run.id, skip=True)).status, "mail" in project.ledger) == ("failed", False)
        assert (await platform.waits.resume(run.id)).status == "succeeded"
    assert sorted(project.ledger) == ["check", "check", "doubt", "mail", "prepare"]


async def test_a_timeout_runs_on_through_sleeps_that_leave_memory(project, monkeypatch):
    monkeypatch.setattr("agentsd.engines.journal.effects.BRIEF_SLEEP", 0)
    naps = """
        kind: Skill
        name: naps
        steps: {x: {tool: time.sleep, with: {duration: 0.2}, each: [1, 2, 3, 4], concurrency: 1}}
    """
    async with project.applied(one_skill("x: {tool: skill.naps, timeout: 0.5s}", others=naps)) as platform:
        run = await platform.run("a", skill="s")
        while run.status == "waiting":
            await asyncio.sleep(0.02)
            run = await platform.runs.finish(run.id)
    assert "timed out" in run.error


async def test_a_write_that_fails_while_it_is_cut_short_is_unknown_and_not_retried(project):
    run = await run_skill(project, "x: {tool: t.stubborn, with: {how: raise}, timeout: 200ms, retry: {backoff: 0}}")
    assert ([wait.kind for wait in run.waits], project.ledger) == (["unknown"], ["in"])


@pytest.mark.parametrize("how", ["raise", "return"])
async def test_a_tool_cannot_swallow_the_cancellation_of_its_run(project, how):
    steps = f"x: {{tool: t.stubborn, with: {{how: {how}}}, on_error: continue}}\ny: {{tool: t.odd, after: x}}"
    async with project.applied(one_skill(steps)) as platform:
        run = await platform.runs.start("a", skill="s")
        await eventually(lambda: project.ledger)
        assert ((await platform.runs.cancel(run.id)).status, project.ledger) == ("cancelled", ["in"])


async def test_a_write_whose_result_cannot_be_kept_is_not_made_again_by_a_plain_resume(project):
    async with project.applied(one_skill("x: {tool: t.odd}")) as platform:
        run = await platform.waits.resume((await platform.run("a", skill="s")).id)
    assert ("cannot be kept" in run.waits[0].reason, project.ledger) == (True, ["charged"])
