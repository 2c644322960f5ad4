"""A `repeat` that ends softly, and a step's `progress`."""

from types import SimpleNamespace

import pytest

from agentsd_cli.render.progress import Progress
from tests.compiler.checking import only_problem
from tests.support.scripted_model import text
from tests.support.skills import one_skill


async def test_a_repeat_starts_from_a_value_and_may_end_at_a_max_that_is_an_input(project):
    steps = """
    seed: {value: 3}
    x:
      value: "{{ previous * 2 }}"
      repeat: {start: "{{ steps.seed }}", until: "{{ result > 20 }}", max: "{{ inputs.n }}", on_max: continue}
    """
    async with project.applied(one_skill(steps, skill="inputs: {n: integer}")) as platform:
        few, many, none = [await platform.run("a", skill="s", inputs={"n": n}) for n in (2, 9, 0)]
    assert (few.output, many.output) == (12, 24)
    assert "`max` must give a whole number of at least 1, not 0" in none.error


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("repeat: {until: '{{ result }}', max: 0}", "at least 1"),
        ("repeat: {until: '{{ result }}', max: '{{ run.id }}'}", "whole number"),
        ("repeat: {until: '{{ result }}', max: 'at most {{ 3 }}'}", "one expression"),
        ("repeat: {until: '{{ result }}', max: 3, start: '{{ previous }}'}", "unknown name 'previous'"),
        ("repeat: {until: '{{ result }}', max: 3, reserve: 20}", "less than 1"),
        ("progress: '{{ inputs.nope }}'", "unknown input 'nope'"),
    ],
)
def test_mistakes_are_found_before_any_run(project, options, message):
    assert message in only_problem(project, one_skill(f"x: {{value: 1, {options}}}")).message


async def test_rounds_leave_a_reserve_of_tokens_and_a_replay_makes_the_same_rounds(project, model):
    model.respond(lambda _: text("more", usage={"prompt_tokens": 10, "completion_tokens": 9990}))
    steps = """
    before: {llm: Start.}
    x: {llm: "Go on from {{ steps.before }}.", repeat: {until: "{{ false }}", max: 9, reserve: 0.48}}
    ask: {tool: human.ask, with: {question: Go on?}, after: x}
    """
    async with project.applied(one_skill(steps, agent="budget: {tokens: 100000}")) as platform:
        run = await platform.run("a", skill="s")
        assert (run.status, run.usage.tokens) == ("waiting", 50_000)
        run = await platform.waits.decide(run.id, "answer", text="yes")
        steps_told = await platform.runs.timeline(run=run.id, types=["step.item", "step.halted"], limit=100)
    assert (run.status, len(model.requests)) == ("succeeded", 5)
    assert [it.position for it in steps_told if it.type == "step.halted"] == ["x@5~budget"]


async def test_rounds_leave_a_reserve_of_what_earlier_processes_left_of_the_day(project, model):
    model.respond(lambda _: text("more", usage={"prompt_tokens": 10, "completion_tokens": 9990}))
    steps = """
    x: {llm: Go on., repeat: {until: "{{ false }}", max: 20, reserve: 0.45}}
    """
    for tokens in (50_000, 20_000):
        async with project.applied(one_skill(steps, agent="daily_budget: {tokens: 100000}")) as platform:
            run = await platform.run("a", skill="s")
        assert (run.status, run.usage.tokens) == ("succeeded", tokens)


async def test_progress_is_told_once_for_each_item_and_shown_in_place_of_steps(project):
    steps = """
    first: {value: 1}
    x:
      after: first
      each: [a, skipped, "b\\n  c"]
      when: "{{ item != 'skipped' }}"
      progress: Reading {{ item }}
      tool: memory.get
      with: {key: k}
    last: {value: "{{ steps.x[9] }}", on_error: continue}
    """
    async with project.applied(one_skill(steps)) as platform:
        run = await platform.run("a", skill="s")
        timeline = await platform.runs.timeline(run=run.id, limit=100)
    lines = []
    show = Progress(SimpleNamespace(err=SimpleNamespace(line=lambda line, _: lines.append(line))))
    for event in timeline:
        show(event)
    told = lines.index("▸ Reading a")
    assert "▸ first" in lines[:told]
    assert [line.partition(":")[0] for line in lines[told:]] == ["▸ Reading a", "▸ Reading b c", "✗ last"]
