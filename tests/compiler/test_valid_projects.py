import pytest

from tests.compiler.checking import compiled, only_problem, problems
from tests.compiler.samples import SAMPLES, TRIAGE, write_surroundings


async def lock(project):
    async with project.open() as platform:
        await platform.revisions.lock()


@pytest.mark.parametrize("name", SAMPLES)
async def test_a_valid_project_raises_no_alarm_in_any_environment(project, name):
    write_surroundings(project)
    project.manifests(SAMPLES[name])
    await lock(project)
    assert problems(project) == []
    assert problems(project, env="prod") == []


async def test_calls_are_checked_against_the_lock(project):
    write_surroundings(project)
    project.manifests(TRIAGE)
    await lock(project)
    found = problems(
        project, TRIAGE.replace("item.assignee.login", "item.assignee.logn").replace("labels: [", "lables: [")
    )
    assert [(it.message, it.hint) for it in found] == [
        ("github.add_labels needs the argument 'labels'", "give it under `with`"),
        ("github.add_labels has no argument 'lables'", "did you mean 'labels'?"),
        ("'item.assignee' has no field 'logn'", "did you mean 'login'?"),
    ]


async def test_validate_runs_no_project_code_and_warns_while_the_lock_is_stale(project):
    project.tools("log('imported')\n@tool\ndef old() -> None: ...")
    project.manifests("{kind: Agent, name: a, grants: [{allow: [t.old, '*.old'], where: {n: 1}}]}")
    missing = only_problem(project)
    assert (missing.severity, missing.file) == ("warning", "agents.d/toolset.yaml")
    assert "platform tools lock" in missing.hint
    project.cli("validate")
    assert project.ledger == []
    assert not (project.root / "platform.lock").exists()

    project.manifests("{kind: Agent, name: a, grants: [{allow: t.old}]}")
    await lock(project)
    assert problems(project) == []

    project.tools("log('imported')\n@tool\ndef new() -> None: ...")
    assert only_problem(project, "{kind: Agent, name: a, grants: [{allow: t.new}]}").severity == "warning"
    assert compiled(project).stale_toolsets == ["t"]
    assert project.ledger == ["imported"]


def test_a_lock_with_a_merge_conflict_is_only_stale(project):
    project.tools("@tool\ndef f() -> None: ...")
    project.write("platform.lock", "<<<<<<< HEAD\n{}")
    assert only_problem(project).severity == "warning"


def test_a_syntax_error_in_a_module_that_a_toolset_imports_is_located(project):
    project.tools("import other")
    project.write("tools/other.py", "x = 1\ndef f(:\n")
    found = only_problem(project)
    assert (found.file, found.line, found.source) == ("tools/other.py", 2, "def f(:")


async def test_an_input_with_a_null_default_may_be_left_out(project):
    skill = "{kind: Skill, name: s, inputs: {note: {type: string, default: null}}, steps: {a: {value: '{{ inputs }}'}}}"
    async with project.applied("{kind: Agent, name: a, skills: [s]}\n---\n" + skill) as platform:
        assert (await platform.run("a", skill="s")).output == {"note": None}
