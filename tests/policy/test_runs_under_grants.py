"""The parts of the grant rules that only a real run shows."""

import pytest

WRITER = """
    kind: Skill
    name: write
    inputs: {path: string}
    steps: {w: {tool: fs.write, with: {path: "{{ inputs.path }}", content: x}}}
"""


async def test_a_skill_runs_with_the_rights_of_the_agent_that_runs_it(project):
    project.write("skills.d/write.yaml", WRITER)
    manifests = """
        {kind: Agent, name: wide, skills: [write], grants: [{allow: fs.write}]}
        ---
        {kind: Agent, name: narrow, skills: [write], grants: [{allow: fs.write, where: {path: docs/**}}]}
    """
    async with project.applied(manifests) as platform:
        runs = [await platform.run(it, skill="write", inputs={"path": "docs/../a"}) for it in ("wide", "narrow")]
    assert [run.status for run in runs] == ["succeeded", "failed"]


async def test_where_is_matched_after_defaults_are_filled_in(project):
    project.tools("@tool\ndef send(to: str = 'team') -> str:\n    return to")
    manifests = """
        {kind: Agent, name: a, skills: [s], grants: [{allow: t.send, where: {to: team}}]}
        ---
        {kind: Skill, name: s, steps: {send: {tool: t.send}}}
    """
    async with project.applied(manifests) as platform:
        assert (await platform.run("a", skill="s")).output == "team"


@pytest.mark.parametrize(("path", "status"), [("docs/a", "succeeded"), ("docs/link/a", "failed")])
async def test_where_is_matched_after_links_are_resolved(project, path, status):
    project.write("skills.d/write.yaml", WRITER)
    project.write("work/docs/index", "")
    project.write("work/keys/index", "")
    (project.root / "work/docs/link").symlink_to("../keys")
    agent = "{kind: Agent, name: a, workspace: work, skills: [write], grants: [{allow: fs.*, where: {path: docs/**}}]}"
    async with project.applied(agent) as platform:
        assert (await platform.run("a", skill="write", inputs={"path": path})).status == status
    assert not (project.root / "work/keys/a").exists()
