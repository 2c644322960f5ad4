"""Bundled Skills and Grants join the projects that name them."""

import re

import pytest

from agentsd.manifests.yaml_writing import write
from agentsd.reconciler.export import skill_text
from agentsd_cli.render.plan import plan_lines
from tests.compiler.checking import compiled, only_problem, problems
from tests.reconciler.plans import between

AGENT = "{kind: Agent, name: a, skills: [research], grants: [research]}"


def test_two_lines_bring_the_skill_its_grant_and_its_toolsets(project):
    for _ in ("cold", "cached"):
        result = compiled(project, AGENT)
        assert result.warnings == []
        assert set(result.revision.resources) == {
            *("Agent/a", "Grant/research", "Skill/research", "Skill/research-round"),
            *("Toolset/arxiv", "Toolset/github_public", "Toolset/web", "Toolset/wikipedia"),
        }
        assert result.revision.secret_names() == {}


@pytest.mark.parametrize("grants", ["[]", "[allow: 'skill.*']"])
def test_a_project_that_does_not_name_it_gets_nothing(project, grants):
    assert list(compiled(project, f"{{kind: Agent, name: a, grants: {grants}}}").revision.resources) == ["Agent/a"]


def test_a_projects_own_manifests_win(project):
    own = "{kind: Skill, name: research, steps: {x: {tool: memory.get, with: {key: k}}}}"
    revision = compiled(project, f"{AGENT}\n---\n{own}\n---\n{{kind: Grant, name: research, rules: [allow: memory.*]}}")
    assert set(revision.revision.resources) == {"Agent/a", "Grant/research", "Skill/research"}
    found = only_problem(project, f"{{kind: Agent, name: a, skills: [research]}}\n---\n{own}")
    assert (found.file, found.hint) == ("agents.d/main.yaml", "add to its `grants`:  - allow: memory.get")


def test_the_skill_grants_itself_nothing(project):
    found = only_problem(project, "{kind: Agent, name: a, skills: [research]}")
    assert (found.file, found.hint) == ("agents.d/main.yaml", "add to its `grants`:  - research")


def test_a_slip_in_the_agent_is_one_error(project):
    assert "colour" in only_problem(project, AGENT.replace("name: a", "name: a, colour: red")).message
    assert only_problem(project, "{kind: Agent, name: a, skills: [reserch]}").hint == "did you mean 'research'?"


def test_a_source_that_it_can_do_without_may_be_denied(project):
    assert problems(project, AGENT.replace("]}", ", deny: arxiv.search]}")) == []
    assert "is denied" in only_problem(project, AGENT.replace("]}", ", deny: skill.research-round]}")).message


async def test_a_model_is_offered_the_skill_but_not_its_part(project, model):
    model.say("Hello.")
    async with project.applied(AGENT) as platform:
        await platform.run("a", message="Hi")
    offered = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert [name for name in offered if name.startswith("skill")] == ["skill_research"]


async def test_the_plan_shows_it_and_an_exported_copy_changes_nothing(project):
    project.manifests(AGENT)
    async with project.open() as platform:
        plan = await platform.plan()
        assert ("create", "Skill", "research") in [(it.action, it.kind, it.name) for it in plan.changes]
        assert "web.fetch" in [it.tool for it in plan.permissions]
        await platform.apply(plan)
        for name in ("research", "research-round"):
            project.write(f"skills.d/{name}.yaml", write(await platform.applied.skill(name)))
        assert (await platform.plan()).changes == []


def test_it_runs_offline_in_a_test_manifest(project):
    project.manifests(f"{AGENT}\n---\n{{kind: Model, name: default, model: openai/gpt-4o-mini}}")
    project.write(
        "agents.d/test.yaml",
        """
        kind: Test
        name: cites
        agent: a
        skill: research
        inputs: {question: How tall is it?, search: [web]}
        tools:
          web.search: [{title: Tower, url: "https://example.org/tower", snippet: Its height}]
          web.fetch: {url: "https://example.org/tower", title: Tower, text: It is 330 m tall., length: 17, next: null}
        replies:
          - say: {queries: [tower height]}
          - say: {findings: [It is 330 m tall.]}
          - say: {claims: [{text: It is 330 m tall., sources: ["https://example.org/tower"]}], conflicts: [], gaps: []}
          - It is [330 m](https://example.org/tower) tall.
        expect: {check: ["{{ output.report.startswith('It is [330 m](https://example.org/tower)') }}"]}
        """,
    )
    assert "1 test passed" in project.cli("test").stdout


def test_a_first_plan_prints_only_what_the_author_wrote(project):
    plan = between(project, "{kind: Agent, name: a}", AGENT)
    lines = [text for text, _ in plan_lines(plan)]
    assert lines[lines.index("+ Skill research") + 1] == "    + bundled: true" and len(lines) < 50
    assert "    + Toolset arxiv: its calls go to https://export.arxiv.org" in lines
    assert not [it for it in lines[:-1] if re.search("[0-9a-f]{32}", it)]
    own = "{kind: Skill, name: research, steps: {x: {value: 1}}}"
    [*_, change] = between(project, "{kind: Agent, name: a}", f"{{kind: Agent, name: a}}\n---\n{own}").changes
    assert [it.path for it in change.fields] == ["steps.x.value"]


async def test_an_export_is_the_skill_as_it_was_written_with_the_parts_that_are_not_the_projects_own(project):
    async with project.applied(AGENT) as platform:
        text = await skill_text("research", platform.applied.skill)
        assert "# for the report" in text and "<<: *outside" in text and "kind: Grant" not in text
        project.write("skills.d/research.yaml", text)
        assert (await platform.plan()).changes == []
        part = await skill_text("research-round", platform.applied.skill)
        project.write("skills.d/research.yaml", part.replace("limit: 12000", "limit: 500"))
        await platform.apply(await platform.plan())
        assert await skill_text("research", platform.applied.skill) == text.removesuffix(f"\n---\n{part}")
        assert "limit: 500" in await skill_text("research-round", platform.applied.skill)
