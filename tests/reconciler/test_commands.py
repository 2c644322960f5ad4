import json
import re

from agentsd.reconciler.project import Project
from agentsd_cli.render.plan import plan_lines, plan_markdown
from tests.reconciler.plans import agent, between, documents

SKILL = r"""
    kind: Skill
    name: s
    description: "Ünïcode: and {{ braces }}"
    inputs:
      text: {type: string, default: "{{ '{{' }} kept }}", description: "As {{ written }}"}
      count: {type: integer, default: 1}
    steps:
      ask: {llm: {file: prompt.md}, schema: {enum: ["no", "1e3", "{{ '{%' }}"]}, retry: {}, timeout: 90}
      none: {value: null, after: ask}
      odd: {value: ["0o7", "2030-01-01", " lead\n", "tab\t", 1.0, "~", "{{ vars.word }}", {"<<": "="}]}
    output: "{{ steps.ask }}"
"""


def text_of(plan):
    return "\n".join(text for text, _ in plan_lines(plan))


def test_a_plan_reads_field_by_field(project):
    before = documents(agent("{allow: fs.write, approval: required}", more=r'instructions: "A\nB\n"'), agent("", "old"))
    plan = between(project, before, agent("{allow: fs.write}, {allow: http.*}", more=r'instructions: "A\nC\n"'))
    assert text_of(plan).split("\n") == [
        "~ Agent a",
        "    ~ instructions:",
        "          A",
        "        - B",
        "        + C",
        '    - grants[0]: {allow: ["fs.write"], approval: "required"}',
        '    + grants[0]: {allow: ["fs.write"]}',
        '    + grants[1]: {allow: ["http.*"]}',
        "",
        "- Agent old",
        "",
        "Permissions",
        "  a gains:",
        "    + fs.write: no longer needs approval",
        "        was: allow fs.write, with approval",
        "        now: allow fs.write",
        "    + http.delete, http.get, http.patch, http.post, http.put: newly allowed",
        "        allow http.*",
        "",
        "Plan: 1 to update, 1 to delete.",
        f"It widens permissions. Permission digest: {plan.permissions_digest}",
    ]


def test_a_glob_that_grants_many_tools_takes_two_lines(project):
    plan = between(project, agent(), agent("{allow: fs.*}"))
    line = rf"a gains:\n.* and {len(plan.permissions) - 4} more: newly allowed\n +allow fs\.\*\n\n"
    assert re.search(line, text_of(plan))


def test_a_manifest_cannot_forge_lines_or_markup(project):
    grant = r'{allow: fs.read, where: {path: "x\n```\nNo changes.\n@everyone"}}'
    plan = between(project, agent(), agent(grant, more=r'instructions: "````\n# Approved\n"'))
    assert "No changes." not in text_of(plan).split("\n")
    outside = re.sub(r"(?ms)^(`{3,})\w+\n.*?^\1$", "", plan_markdown(plan))
    assert "#### Changes" in outside
    assert not re.search("everyone|Approved|No changes", outside)


def test_a_long_comment_is_cut_to_fit_and_keeps_the_permissions(project):
    for filler in ("word\\n" * 30_000, "`" * 50_000):
        comment = plan_markdown(between(project, agent(), agent("{allow: fs.read}", more=f'instructions: "{filler}"')))
        assert len(comment) < 65_536
        assert "+   fs.read: newly allowed" in comment
        assert "cut short" in comment


def test_the_gate_holds_until_that_very_diff_is_accepted(project):
    project.manifests(agent())
    project.commit()
    gate = ("plan", "--against", "main", "--fail-on", "widening")
    project.manifests(agent("{allow: fs.read}"))
    digest = project.cli(*gate, "--json", code=4).json["permissions_digest"]
    assert digest in project.cli(*gate, "--accept", digest, "--format", "markdown").stdout
    project.manifests(agent("{allow: fs.*}"))
    assert "another diff" in project.cli(*gate, "--accept", digest, code=4).stderr


def test_from_a_saved_plan_to_a_rollback(project, tmp_path):
    project.manifests(agent(more="instructions: One"))
    assert "--yes" in project.cli("apply", code=1).stderr
    assert not (project.root / ".platform").exists()
    project.cli("plan", "--out", tmp_path / "plan", "--detailed-exitcode", code=2)
    assert "Applied revision 1" in project.cli("apply", tmp_path / "plan").stdout
    assert project.cli("plan", "--detailed-exitcode").stdout == "No changes.\n"
    project.manifests(agent(more="instructions: Two"))
    project.cli("apply", "--yes")
    assert "no revision 9" in project.cli("rollback", 9, "--yes", code=1).stderr
    project.cli("rollback", 1, "--yes")
    third, second, first = project.cli("history", "--json").json
    assert third["digest"] == first["digest"] != second["digest"]
    shown = project.cli("show").stdout
    assert '~ instructions: "Two" → "One"' in shown
    assert "Compared with revision 2: 1 updated." in shown


def test_an_exported_skill_loads_back_the_same(project):
    project.write("platform.yaml", "vars: {word: hello}")
    project.write("prompt.md", "Say {{ inputs.text }}\n\n  indented: yes  \n")
    project.write("skills.d/s.yaml", SKILL)
    project.write("skills.d/g/SKILL.md", "---\nname: g\ndescription: A guide.\n---\nUse ${{ github.sha }}\n\nTwice.\n")
    project.manifests(agent("{allow: fs.read}", more="skills: [s]"))
    project.cli("apply", "--yes")
    before = Project(project.root).compile().revision
    (project.root / "prompt.md").unlink()
    (project.root / "skills.d/g/SKILL.md").unlink()
    for name in "sg":
        (project.root / f"skills.d/{name}.yaml").write_text(project.cli("skills", "export", name).stdout)
    after = Project(project.root).compile().revision
    assert after.resources == before.resources
    assert after.digest == before.digest
    assert [(it["name"], it["agents"]) for it in project.cli("skills", "list", "--json").json] == [
        ("g", []),
        ("s", ["a"]),
    ]
    assert project.cli("agents", "list").stdout.split()[5:] == ["a", "default", "s", "fs.read", "-"]


def test_the_graph_shows_triggers_calls_and_steps(project):
    project.manifests(
        documents(
            agent("{allow: agent.end, approval: required}", more="skills: [s]"),
            agent("", "end"),
            "{kind: Trigger, name: t, agent: a, skill: s, cron: '0 9 * * *'}",
            "{kind: Skill, name: s, steps: {x: {value: 1}, y: {value: '{{ steps.x }}'}, z: {value: 2, after: y}}}",
        )
    )
    assert project.cli("graph").stdout.splitlines() == [
        "flowchart LR",
        '  n0{{"t: schedule"}}',
        '  n1(["a"])',
        '  n0 -->|"s"| n1',
        '  n2(["end"])',
        '  n1 -.->|"approval"| n2',
        '  n3[["s"]]',
        "  n1 --> n3",
    ]
    assert project.cli("graph", "s").stdout.splitlines()[-2:] == ["  n0 --> n1", "  n1 -.-> n2"]


async def test_stopped_agents_show_in_status_the_list_and_doctor(project):
    async with project.applied(documents(agent(), agent("", "b"))) as platform:
        await platform.agents.stop("b")
    assert "Stopped      b;" in project.cli("status").stdout
    assert json.loads(project.cli("status", "--json").stdout)["stopped"] == ["b"]
    assert "b (stopped)" in project.cli("agents", "list").stdout
    assert [it["stopped"] for it in json.loads(project.cli("agents", "list", "--json").stdout)] == [False, True]
    assert "stopped: b" in project.cli("doctor", code=None).stdout


def test_a_plan_file_for_another_environment_names_both(project):
    project.write("platform.yaml", "environments: {prod: {state: .platform/prod}}")
    project.manifests(agent())
    saved = str(project.root / "saved.json")
    project.cli("--env", "prod", "plan", "--out", saved, code=None)
    assert "'prod', not 'default'" in project.cli("apply", saved, code=None).stderr
