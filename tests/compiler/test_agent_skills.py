import hashlib

import pytest

from agentsd.compiler import agent_skills
from agentsd.reconciler.plan import compare
from agentsd.reconciler.project import Project
from agentsd_cli.render.plan import plan_lines
from tests.compiler.checking import compiled, only_problem, problems

HEAD = "---\nname: pdf\ndescription: Reads PDFs.\n---\n"


@pytest.mark.parametrize(
    ("header", "name", "warning"),
    [
        ("name: pdf\ndescription: d\nlicense: MIT\nmetadata: {a: {b: 1}}\nallowed-tools: Bash(git:*) Read", "pdf", ""),
        ("name: other\ndescription: d", "other", "its folder is 'pdf'"),
        ("name: Café Tools\ndescription: d", "cafe-tools", "called 'cafe-tools'"),
        ("name: 文档\ndescription: d", "pdf", "called 'pdf'"),
        ("description: d", "pdf", "name is missing"),
        ("name: pdf", "pdf", "'description' should be text"),
        (f"name: pdf\ndescription: {'d' * 1025}", "pdf", "1,025 characters"),
        ("name: pdf\ndescription: d\nkind: Agent\nversion: 1.0", "pdf", "without effect: kind, version"),
        ("name: pdf\ndescription: d\nallowed-tools: [a] or [b]", "pdf", "not valid YAML"),
    ],
)
def test_what_the_specification_forbids_is_a_warning(project, header, name, warning):
    project.write("skills.d/pdf/SKILL.md", f"---\n{header}\n---\nUse ${{{{ github.sha }}}}\n\n---\nMore")
    for _ in ("parsed", "cached"):
        found = compiled(project, f"{{kind: Agent, name: a, skills: [{name}]}}")
        assert [warning in it.message for it in found.warnings] == [True] * bool(warning)
        assert found.revision.skills[name].guide == "Use ${{ github.sha }}\n\n---\nMore"
        assert found.revision.policy("a").allowed_patterns == {f"skill.{name}"}


def test_a_description_that_is_not_yaml_is_kept_whole(project):
    project.write("skills.d/pdf/SKILL.md", "---\ndescription: Use when: a PDF\n  arrives: now\nname: pdf\nx: 1\n---\nB")
    found = compiled(project)
    assert found.revision.skills["pdf"].description == "Use when: a PDF arrives: now"
    assert [it.line for it in found.warnings] == [2, 5]


def test_resources_are_kept_by_digest_and_none_is_a_secret_or_from_outside(project):
    project.write("platform.yaml", "skill_folders: [.agents/skills]")
    project.write(".agents/skills/not-a-manifest.yaml", "[")
    folder = project.write(".agents/skills/team/pdf/SKILL.md", HEAD + "Body").parent
    for path in (
        "ref/config.yaml",
        "ref/SKILL.md",
        ".env",
        "__pycache__/a.pyc",
        "s/state.duckdb",
        "s/token",
        "../notes.txt",
    ):
        project.write(f"{folder}/{path}", "[")
    for link, target in {"same": "ref/config.yaml", "out": "../notes.txt", "env": ".env", "loop": "."}.items():
        (folder / link).symlink_to(target)
    found = compiled(project)
    skill = found.revision.resources["Skill/pdf"]
    assert skill.sources == dict.fromkeys(("ref/SKILL.md", "ref/config.yaml", "same"), hashlib.sha256(b"[").hexdigest())
    assert skill.spec["guide"].startswith("Body\n\n<skill_resources")
    assert "- ref/config.yaml\n" in skill.spec["guide"]
    assert [it.message.split()[0] for it in found.warnings] == ["env", "loop", "out"]
    assert ".agents/skills" in found.includes

    (project.root / "skills.d").mkdir()
    folder.rename(project.root / "skills.d/pdf")
    assert compiled(project).revision.digest == found.revision.digest
    assert any("no SKILL.md in or below" in it.message for it in problems(project))
    project.write("platform.yaml", "skill_folders: [../elsewhere]")
    assert "within the project" in only_problem(project).message


@pytest.mark.parametrize("limit", ["MAX_RESOURCES", "MAX_BYTES"])
def test_a_folder_past_the_limits_is_an_error(project, monkeypatch, limit):
    monkeypatch.setattr(agent_skills, limit, 2)
    project.write("skills.d/pdf/SKILL.md", HEAD)
    for name in "ab":
        project.write(f"skills.d/pdf/{name}", "x")
    assert not problems(project)
    project.write("skills.d/pdf/c", "x")
    assert "may be at most" in only_problem(project).message


@pytest.mark.parametrize("sandbox", ["isolated", "network"])
def test_a_changed_resource_is_noticed_and_planned_and_widens_if_it_may_leave_the_sandbox(project, sandbox):
    project.write("skills.d/pdf/SKILL.md", HEAD)
    project.write("skills.d/pdf/scripts/a.py", "1")
    project.manifests(f"{{kind: Agent, name: a, skills: [pdf], grants: [{{allow: guide.run, sandbox: {sandbox}}}]}}")
    readings = []
    before = Project(project.root).compile(on_read=readings.append).revision
    assert readings[-1].unchanged()
    project.write("skills.d/pdf/scripts/new/b.py", "2")
    assert not readings[-1].unchanged()
    project.write("skills.d/pdf/scripts/a.py", "2")
    plan = compare(before, compiled(project).revision, {}, "default", 1)
    assert [(it.action, it.path) for it in plan.resources] == [("change", "scripts/a.py"), ("add", "scripts/new/b.py")]
    assert "1 resource changed:\n        ~ scripts/a.py" in "\n".join(text for text, _ in plan_lines(plan))
    assert plan.widens == (sandbox == "network")
