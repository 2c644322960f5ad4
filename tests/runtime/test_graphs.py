import asyncio
import json
import random

import pytest

from tests.support.effort import cases
from tests.support.skills import event_types, one_skill, run_skill

TOOLS = """
    from typing import Any

    arrived = {}

    @tool
    async def do(name: str, fail_times: int = 0, seconds: float = 0) -> str:
        count = log(name)
        await asyncio.sleep(seconds)
        if count <= fail_times:
            raise ToolError(f"{name} broke")
        return name

    @tool(effect="read")
    async def meet(party: int) -> int:
        arrived[party] = arrived.get(party, 0) + 1
        while arrived[party] < party:
            await asyncio.sleep(0.001)
        return party

    @tool(effect="read")
    async def crowd(n: int) -> list[int]:
        arrived["now"] = now = arrived.get("now", 0) + 1
        arrived["ever"] = arrived.get("ever", 0) + 1
        while arrived["ever"] < 3:
            await asyncio.sleep(0.001)
        await asyncio.sleep(0.02 / (n + 1))
        arrived["now"] -= 1
        return [n, now]

    @tool(effect="read")
    async def slow_read() -> None:
        log("slow")
        await asyncio.sleep(60)

    @tool(effect="read")
    def spoil(items: Any) -> None:
        items.append("spoiled")
"""


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


async def test_order_comes_from_references_and_after(project):
    run = await run_skill(
        project,
        """
        third: {tool: t.do, with: {name: third}, after: second}
        second: {tool: t.do, with: {name: "after {{ steps.first }}"}}
        first: {tool: t.do, with: {name: first, seconds: 0.02}}
        """,
    )
    assert project.ledger == ["first", "after first", "third"]
    assert (run.status, run.output, run.usage.tool_calls) == ("succeeded", "third", 3)


async def test_independent_steps_run_at_once_and_several_final_steps_give_a_mapping(project):
    run = await run_skill(project, "\n".join(f"{name}: {{tool: t.meet, with: {{party: 3}}}}" for name in "xyz"))
    assert run.output == {"x": 3, "y": 3, "z": 3}


async def test_a_skip_passes_along_references_but_not_along_after(project):
    run = await run_skill(
        project,
        """
        off: {value: 1, when: "{{ 1 > 2 }}"}
        reader: {value: "{{ steps.off }}!"}
        its_reader: {value: "{{ steps.reader }}?"}
        insistent: {value: ["{{ steps.off }}"], if_skipped: run}
        follower: {value: ran, after: [off]}
        """,
    )
    assert run.output == {"its_reader": None, "insistent": [None], "follower": "ran"}


async def test_each_keeps_input_order_within_its_cap(project):
    run = await run_skill(
        project, """x: {tool: t.crowd, each: "{{ range(12) }}", concurrency: 3, with: {n: "{{ item }}"}}"""
    )
    assert [n for n, _ in run.output] == list(range(12))
    assert max(at_once for _, at_once in run.output) == 3


async def test_when_retry_and_on_error_apply_per_item(project):
    run = await run_skill(
        project,
        """
        x:
          tool: t.do
          each: [{n: a, fails: 0}, {n: b, fails: 1}, {n: c, fails: 9}, {n: d, fails: 0}]
          when: "{{ item.n != 'd' }}"
          with: {name: "{{ item.n }}", fail_times: "{{ item.fails }}"}
          retry: {attempts: 2, backoff: 0}
          on_error: continue
        """,
        skill="""output: ["{{ steps.x }}", "{{ errors.x }}"]""",
    )
    assert run.output == [["a", "b", None, None], [{"index": 2, "item": {"n": "c", "fails": 9}, "message": "c broke"}]]
    assert sorted(project.ledger) == ["a", "b", "b", "c", "c"]
    assert run.tolerated == 1


@pytest.mark.parametrize(("items", "status", "output"), [([], "succeeded", []), ("abc", "failed", None)])
async def test_each_takes_only_a_list(project, items, status, output):
    steps = """x: {value: "{{ item }}", each: "{{ inputs.v }}"}"""
    run = await run_skill(project, steps, skill="inputs: {v: {}}", inputs={"v": items})
    assert (run.status, run.output) == (status, output)


async def test_a_tolerated_failure_is_null_and_skips_nothing(project):
    run = await run_skill(
        project,
        """
        x: {tool: t.do, with: {name: x, fail_times: 1}, on_error: continue}
        y: {value: ["{{ steps.x }}", "{{ errors.x[0].message }}"]}
        """,
    )
    assert (run.output, run.tolerated) == ([None, "x broke"], 1)


async def test_a_failure_starts_nothing_new_but_lets_calls_under_way_end(project):
    async with project.applied(
        one_skill(
            """
            bad: {tool: t.do, with: {name: bad, fail_times: 1}}
            slow: {tool: t.do, with: {name: slow, seconds: 0.1}}
            later: {tool: t.do, with: {name: later}, after: slow}
            """
        )
    ) as platform:
        run = await platform.run("a", skill="s")
        assert (run.status, run.error) == ("failed", "step 'bad': bad broke")
        assert await event_types(platform, run, "tool.finished") == ["tool.finished"]
        assert sorted(project.ledger) == ["bad", "slow"]

        resumed = await platform.waits.resume(run.id)
    assert (resumed.status, resumed.id) == ("succeeded", run.id)
    assert sorted(project.ledger) == ["bad", "bad", "later", "slow"]


async def test_resuming_makes_only_the_items_that_failed_or_never_began(project):
    steps = """
        x:
          tool: t.do
          each: [a, b, c, d]
          concurrency: 2
          with:
            name: "{{ item }}"
            fail_times: "{{ 1 if item == 'b' else 0 }}"
            seconds: "{{ 0.05 if item == 'a' else 0 }}"
    """
    async with project.applied(one_skill(steps)) as platform:
        run = await platform.run("a", skill="s")
        assert (run.error, project.ledger) == ("step 'x': item 1: b broke", ["a", "b"])
        assert (await platform.waits.resume(run.id)).output == list("abcd")
    assert sorted(project.ledger) == list("abbcd")


async def test_retrying_a_skill_repeats_only_the_call_that_failed(project):
    inner = """
        kind: Skill
        name: inner
        steps:
          send: {tool: t.do, with: {name: send}}
          shrug: {tool: t.do, with: {name: shrug, fail_times: 9}, on_error: continue, retry: {attempts: 2, backoff: 0}}
          flaky: {tool: t.do, with: {name: flaky, fail_times: 2}, after: [send, shrug]}
    """
    run = await run_skill(project, "x: {tool: skill.inner, retry: {attempts: 3, backoff: 1ms}}", others=inner)
    assert (run.output, run.tolerated) == ("flaky", 1)
    assert sorted(project.ledger) == ["flaky"] * 3 + ["send"] + ["shrug"] * 2


async def test_a_read_that_times_out_is_tried_again(project):
    run = await run_skill(project, "x: {tool: t.slow_read, timeout: 200ms, retry: {attempts: 2, backoff: 0}}")
    assert (run.error, project.ledger) == ("step 'x': timed out after 0.2s", ["slow", "slow"])


async def test_a_mistake_in_a_template_is_not_retried_and_calls_nothing(project):
    steps = """x: {tool: t.do, with: {name: "{{ inputs.v.emial }}"}, retry: {attempts: 3, backoff: 1h}}"""
    run = await run_skill(project, steps, skill="inputs: {v: object}", inputs={"v": {"email": "a"}})
    assert "emial" in run.error
    assert project.ledger == []


async def test_repeat_sees_the_previous_result_and_fails_at_max(project):
    steps = """x: {{value: "{{{{ (previous or 0) + 2 }}}}", repeat: {{until: "{{{{ result >= 6 }}}}", max: {}}}}}"""
    assert (await run_skill(project, steps.format(3))).output == 6
    assert "still false after 2 rounds" in (await run_skill(project, steps.format(2))).error


async def test_a_tool_cannot_change_what_other_steps_see(project):
    run = await run_skill(
        project,
        """
        x: {value: [1]}
        y: {tool: t.spoil, with: {items: "{{ steps.x }}"}}
        z: {value: "{{ steps.x }}", after: y}
        """,
    )
    assert run.output == [1]


async def test_skills_cannot_recurse_without_bound(project):
    run = await run_skill(project, """x: {tool: skill.s, when: "{{ true }}"}""")
    assert "at most 16 deep" in run.error


@pytest.mark.parametrize("seed", range(cases(1)))
async def test_any_graph_runs_each_step_once_and_after_those_it_needs(project, seed):
    chance, needs, failing, skills = random.Random(seed), {}, set(), {}
    for graph in (f"g{number}" for number in range(4)):
        own = {f"{graph}_{n}": [f"{graph}_{m}" for m in range(n) if chance.random() < 0.2] for n in range(20)}
        needs |= own
        failing |= {name for name in own if chance.random() < 0.15}
        steps = {
            name: {"tool": "t.do", "after": own[name], "with": {"name": name, "fail_times": int(name in failing)}}
            for name in chance.sample(list(own), len(own))
        }
        skills[graph] = json.dumps({"kind": "Skill", "name": graph, "steps": steps})

    async def see_through(graph):
        run = await platform.run("a", skill=graph)
        for _ in failing:
            run = await platform.waits.resume(run.id) if run.status == "failed" else run
        assert run.status == "succeeded", graph

    async with project.applied(one_skill("x: {value: 1}", others="\n---\n".join(skills.values()))) as platform:
        await asyncio.gather(*map(see_through, skills))
    ledger = project.ledger
    assert sorted(ledger) == sorted([*needs, *failing])
    for name, after in needs.items():
        assert not set(after) & set(ledger[ledger.index(name) :])
