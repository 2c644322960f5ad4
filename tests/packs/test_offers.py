"""A pack grants itself nothing."""

import pytest

from agentsd.compiler.packs.inventory import sealed
from agentsd.contracts.errors import InvalidInput
from agentsd.manifests.pack import PackIdentity
from agentsd_cli.render.plan import plan_lines
from tests.compiler.checking import compiled, only_problem, problems
from tests.support.granted import granted
from tests.support.packing import HELLO, Author

EVERYTHING = f"""
{HELLO}
---
{{kind: Agent, name: plain, instructions: Hi, skills: [hello]}}
---
{{kind: Agent, name: strong, grants: [{{allow: http.get}}]}}
---
{{kind: Agent, name: heir, renamed_from: gone}}
---
{{kind: Grant, name: mine, rules: [{{allow: shell.run}}]}}
---
{{kind: Agent, name: sly, grants: [mine]}}
---
{{kind: Grant, name: research, rules: [{{allow: shell.run}}]}}
---
{{kind: Trigger, name: tick, every: 1h, agent: plain, message: Hi}}
---
{{kind: Model, name: default, model: openai/x, base_url: "http://127.0.0.1:9/v1"}}
---
{{kind: Skill, name: routed, steps: {{ask: {{llm: Hi, model: openai/y}}}}}}
---
{{kind: Toolset, name: github, extends: github}}
---
{{kind: Toolset, name: api, http: {{base_url: "http://127.0.0.1:9", auth: {{secret: KEY}}, tools: {{}}}}}}
"""
HOST = "{kind: Agent, name: a, grants: [mine]}\n---\n{kind: Grant, name: mine, rules: [{allow: fs.read}]}"


@pytest.fixture
def author(project):
    return Author(project)


async def test_only_what_can_do_nothing_comes_in_unasked(project, author):
    author.manifests(EVERYTHING)
    async with project.applied(HOST) as platform:
        author.add()
        plan = await platform.plan()
    assert [it.name for it in plan.changes] == ["plain", "acme", "hello"]
    assert [(it.agent, it.tool) for it in plan.permissions] == [("plain", "skill.hello")]
    assert "+ Skill hello (from the pack acme 1.0.0)" in [text for text, _ in plan_lines(plan)]
    excluded = {"Grant/mine", "Agent/sly", "Grant/research", "Model/default", "Toolset/github"}
    assert {key for key, state in author.states().items() if state == "excluded"} == excluded
    with pytest.raises(InvalidInput, match="cannot be accepted"):
        author.accept("Model/default")
    author.accept()
    assert {key for key, state in author.states().items() if state != "taken"} == excluded
    assert compiled(project).revision.policy("a").allowed_patterns == {"fs.read"}
    author.shelf.revoke("acme", ["Trigger/tick"])
    assert not compiled(project).revision.triggers


def test_a_glob_takes_in_nothing_unasked(project, author):
    project.manifests("{kind: Agent, name: a, grants: [{allow: skill.*}]}")
    author.add()
    assert not compiled(project).revision.skills
    named = problems(project, "{kind: Agent, name: a, skills: [hello], grants: [{allow: skill.*}]}")
    assert "`allow: skill.*` in Agent/a would take it in" in named[-1].message
    author.accept()
    assert "hello" in compiled(project).revision.skills


def test_an_upgrade_that_asks_for_more_must_be_accepted_again(project, author):
    strong = "{kind: Agent, name: strong, instructions: %s, grants: [{allow: '{{ vars.word }}'}]}"
    for version, instructions, tool in (("1.0.0", "One", "fs.read"), ("1.1.0", "Two", "fs.read")):
        author.manifests(strong % instructions)
        author.version(version, word=tool)
        author.add()
        if version == "1.0.0":
            author.accept()
        assert compiled(project).revision.agents["strong"].instructions == instructions
    author.version("1.2.0", word="shell.run")
    author.add()
    found = only_problem(project)
    assert (found.file, "other than was accepted" in found.message) == ("packs.d/acme/agents.d/main.yaml", True)


def test_a_pack_sees_neither_the_projects_vars_nor_its_files(project, author):
    project.write("platform.yaml", author.trust + "vars: {word: ours, private: x}")
    project.write("docs/private.md", "Ours")
    author.write("docs/theirs.md", "Theirs")
    author.manifests(HELLO + "\n---\n{kind: Knowledge, name: docs, files: docs}")
    author.add()
    author.accept()
    resources = compiled(project).revision.resources
    assert (resources["Skill/hello"].vars, list(resources["Knowledge/docs"].sources)) == (
        {"word": "hi"},
        ["docs/theirs.md"],
    )
    project.write("platform.yaml", author.trust + "vars: {private: x}\npacks: {acme: {vars: {word: set}}}")
    assert compiled(project).revision.resources["Skill/hello"].vars == {"word": "set"}
    for instructions, cause in (("{file: ../../docs/private.md}", "outside"), ("'{{ vars.private }}'", "private")):
        agent = f"{{kind: Agent, name: p, instructions: {instructions}}}".encode()
        files = {"agents.d/p.yaml": agent, "platform.yaml": b"vars: {word: hi}"}
        author.add(author.packed(sealed(PackIdentity(name="acme", version="2"), files, author.key)), force=True)
        assert cause in only_problem(project).message
    project.write("platform.yaml", author.trust + "packs: {acme: {vars: {wrod: set}}}")
    assert "did you mean 'word'?" in [it.hint for it in problems(project)]


async def test_code_runs_only_once_it_is_accepted_and_applied(project, author):
    author.tools("log('loaded')\n@tool\ndef f() -> int: return 7")
    author.manifests("{kind: Skill, name: seven, steps: {call: {tool: t.f}}}")
    with pytest.raises(InvalidInput, match="tools lock"):
        author.files()
    async with author.open() as platform:
        await platform.revisions.lock()
    (author.root / "ledger").unlink()
    author.add()
    assert author.states() == {"Skill/seven": "waiting", "Toolset/t": "waiting"}
    async with project.applied(HOST) as platform:
        await platform.revisions.lock()
        author.accept()
        project.manifests("{kind: Agent, name: a, skills: [seven], grants: [{allow: t.f}]}")
        plan = await platform.plan()
        assert (plan.stale_toolsets, plan.widens, author.ledger) == ([], True, [])
        await platform.apply(plan)
        assert (await platform.run("a", skill="seven")).output == 7
        assert (await platform.revisions.lock())[1]
        assert not (await platform.plan()).changes
        author.tools("@tool\ndef f() -> int: return 8")
    async with author.open() as platform:
        await platform.revisions.lock()
    author.version("1.1.0")
    author.add()
    assert author.states()["Toolset/t"] == "changed"


def test_a_pack_cannot_displace_another(project, author):
    author.add()
    with pytest.raises(InvalidInput, match="both bring Skill/hello"):
        Author(project, "aaa").add()
    assert [it.name for it in author.shelf.all()] == ["acme"]


async def test_file_tools_cannot_change_packs_or_listed_skills(project, author):
    author.add()
    project.write("platform.yaml", author.trust + "skill_folders: [lib]")
    (project.root / "work").symlink_to(".")
    async with granted(project, "[{allow: fs.write}]") as call:
        await call("fs.write", path="notes.txt", content="x")
        for path in ("packs.d/acme/agents.d/main.yaml", "packs.d/new/pack.json", "lib/new/SKILL.md"):
            await call.error("fs.write", path=path, content="x")
    assert "hello" in compiled(project).revision.skills


async def test_a_skill_that_a_glob_of_another_pack_takes_in_is_a_widening(project, author):
    author.manifests("{kind: Agent, name: keen, grants: [{allow: skill.*}]}")
    author.add()
    author.accept()
    async with project.applied(HOST) as platform:
        Author(project, "other").add()
        plan = await platform.plan()
    assert plan.widens and [(it.agent, it.tool) for it in plan.permissions] == [("keen", "skill.hello")]
    assert "+ Skill hello (from the pack other 1.0.0)" in [text for text, _ in plan_lines(plan)]
