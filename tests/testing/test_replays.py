"""Runs of many shapes, recorded and replayed."""

import pytest

from agentsd.contracts.errors import Conflict
from agentsd.reconciler.project import Project
from agentsd.service.testing.recording import as_file
from agentsd.service.testing.suite import Suite
from tests.support import scripted_model

TOOLS = """
    @tool(effect="read")
    def echo(value: object) -> object:
        return value

    @tool(effect="read")
    def long() -> str:
        return "x" * 600_000
"""
AGENTS = "{kind: Agent, name: a, grants: [{allow: '*'}]}\n---\n{kind: Agent, name: b}\n"
SHAPES = {
    "parallel": "{x: {llm: 'Say {{ item }}', each: [1, 2, 1]}, y: {llm: More}}",
    "cached": "{x: {llm: Label, schema: {enum: [bug]}, cache: 1h}, y: {llm: Fresh}}",
    "cached-twice": "{x: {llm: Twice, cache: 1h, each: [1, 2], concurrency: 1}}",
    "refused": "{x: {llm: Refuse, retry: {attempts: 2, backoff: 0}}}",
    "cut-off": "{x: {llm: Ramble}}",
    "child-fails": "{x: {tool: agent.b, with: {message: Refuse}}}",
    "background": "{x: {tool: agent.b, with: {message: Hi, background: true}}}",
}


def respond(request):
    prompt = request["messages"][-1]["content"]
    return {
        "Refuse": scripted_model.error(400, "no"),
        "Ramble": scripted_model.text("Half", finish_reason="length"),
        "Label": scripted_model.text('{"result": "bug"}'),
    }.get(prompt, scripted_model.text(f"On {prompt}"))


def skills(shapes):
    return AGENTS + "".join(f"---\n{{kind: Skill, name: {name}, steps: {steps}}}\n" for name, steps in shapes.items())


async def test_each_shape_of_run_replays(project, model):
    project.tools(TOOLS)
    model.respond(respond)
    async with project.applied(skills(SHAPES)) as platform:
        await platform.run("a", skill="cached")
        for name in SHAPES:
            run = await platform.run("a", skill=name)
            await platform.core.finish_offshoots()
            project.write(f"agents.d/{name}.yaml", as_file(await platform.reports.as_test(run.id, name)))
    results = await (await Suite.load(Project(project.root))).run()
    assert {it.name: it.problems for it in results} == {name: [] for name in SHAPES}


async def test_a_recording_that_the_project_could_not_read_is_refused(project):
    project.tools(TOOLS)
    shapes = {
        "long": "{x: {tool: t.long}}",
        "deep": "{x: {tool: t.echo, with: {value: \"{{ ('[' * 62 ~ ']' * 62) | fromjson }}\"}}}",
    }
    async with project.applied(skills(shapes)) as platform:
        for name in shapes:
            test = await platform.reports.as_test((await platform.run("a", skill=name)).id)
            with pytest.raises(Conflict, match="too large for a test"):
                as_file(test)
