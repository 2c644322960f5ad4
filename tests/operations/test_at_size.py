"""The paths that only many runs, or large values, take."""

import asyncio

import pytest

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import encode
from agentsd.service.reloads import Reloads
from tests.support.hosted import hosted

MANIFESTS = """
    {kind: Agent, name: a, skills: [echo, ask, nap], grants: [{allow: [human.ask, time.sleep]}]}
    ---
    {kind: Skill, name: echo, inputs: {v: {}}, steps: {x: {value: "{{ inputs.v }}"}}, output: "{{ steps.x }}"}
    ---
    {kind: Skill, name: ask, steps: {x: {tool: human.ask, with: {question: Well}}}}
    ---
    {kind: Skill, name: nap, steps: {x: {tool: time.sleep, with: {duration: 1h}}}}
    ---
    {kind: Trigger, name: hook, webhook: {verify: none}, agent: a, skill: echo, with: {v: "{{ event.body }}"}}
"""


async def test_each_run_of_a_backlog_goes_on_from_its_own_events(project):
    async with project.applied(MANIFESTS) as platform:
        starts = (platform.runs.start("a", skill="echo", inputs={"v": n}, detached=True) for n in range(120))
        queued = await asyncio.gather(*starts)
        await platform.core.engine.take_over()
        ended = await asyncio.gather(*platform.core.engine.active.values())
    assert {run.id: run.output for run in ended} == {run.id: n for n, run in enumerate(queued)}


async def test_a_page_has_its_own_waits_and_the_inbox_only_those_that_are_open(project):
    async with project.applied(MANIFESTS) as platform:
        runs = [await platform.run("a", skill=skill) for skill in ("ask", "nap", "ask", "ask", "ask")]
        await platform.waits.decide(runs[2].id, "answer", text="Yes")
        page = await platform.runs.list(limit=4)
        assert [[wait.run for wait in run.waits] for run in page] == [[runs[4].id], [runs[3].id], [], [runs[1].id]]
        first = await platform.waits.list(limit=2)
        rest = await platform.waits.list("a", after=int(first[-1].id))
        assert [wait.run for wait in (*first, *rest)] == [runs[0].id, runs[3].id, runs[4].id]
        assert await platform.waits.count() == 3


async def test_a_large_input_is_checked_like_a_small_one_and_a_brief_list_cuts_its_output(project):
    rows, deep = [{"n": n} for n in range(30_000)], []
    for _ in range(70):
        deep = [deep]
    async with project.applied(MANIFESTS) as platform:
        assert (await platform.run("a", skill="echo", inputs={"v": tuple(rows)})).output == rows
        await platform.run("a", skill="echo", inputs={"v": "é" * 30_000})
        await platform.run("a", skill="echo", inputs={"v": [1]})
        outputs = [run.output for run in await platform.runs.list(brief=True)]
        assert outputs == [[1], "é" * 5000, encode(rows)[:5000]]
        ends = await platform.runs.timeline(types=["run.succeeded"], brief=True)
        assert [event.payload for event in ends] == outputs[::-1]
        with pytest.raises(InvalidInput, match="nested more than 64"):
            await platform.run("a", skill="echo", inputs={"v": [*rows, deep]})


async def test_the_status_follows_each_edit_and_apply(project):
    async with project.applied(MANIFESTS) as platform:
        assert await platform.applied.files() == "applied"
        project.write("skills.d/more.yaml", "{kind: Agent, name: b}")
        assert await platform.applied.files() == "changed"
        await platform.apply(await platform.plan())
        assert await platform.applied.files() == "applied"
        project.write("skills.d/more.yaml", "{kind: Agent}")
        assert await platform.applied.files() == "invalid"


async def test_a_server_tells_of_each_new_reload_and_logs_a_run_with_its_delivery(project):
    async with hosted(project, MANIFESTS) as (platform, api):
        for state in ("held", "current"):
            platform.core.shared(Reloads).report({"state": state})
            assert (await platform.applied.status()).reload == {"state": state}
        runs = [(await api.post("/hooks/hook", json=n)).json()["run"] for n in range(3)]
        await platform.runs.finish(runs[1])
        lines = (await platform.logs.read(run=runs[1])).lines
    assert [line.type for line in lines] == ["run.queued", "trigger.fired", "run.started", "run.succeeded"]
    assert {line.run for line in lines} == {runs[1]}
    async with hosted(project) as (platform, _):
        assert (await platform.applied.status()).reload is None
