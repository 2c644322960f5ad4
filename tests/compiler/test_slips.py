import pytest

from tests.compiler.checking import only_problem, problems

STEP = "{kind: Skill, name: s, steps: {x: {%s}}}"
AGENT = "{kind: Agent, name: a, %s}"
HOOK = AGENT % "" + '\n---\n{kind: Trigger, name: h, agent: a, webhook: {verify: none}, message: "{{ %s }}"}'
PATHS = AGENT % "grants: [{allow: fs.*, where: {path: '%s'}}]"


@pytest.mark.parametrize(
    ("manifest", "wrong", "right", "said"),
    [
        (STEP % "tool: time.sleep, with: {duration: %s}", "soon", "5m", "expected a duration"),
        (STEP % "tool: human.ask, with: {question: q, expires: %s}", "soon", "'{{ 5 }}'", "expected a duration"),
        (HOOK, "event.headers['X-GitHub-Event']", "event.headers['x-github-event']", "lowercase"),
        (PATHS, "/etc/**", "etc/**", "can never match"),
        (PATHS, "a/../../b", "..b/*", "can never match"),
        (STEP % "value: '{{ run.started_at | %s }}'", "shift", "shift(by=5)", "needs an argument"),
        (STEP % "value: '{{ run.id | %s }}'", "replace(1)", "replace(1, 2)", "needs 2 arguments"),
        (AGENT % "model: %s/gpt-4o", "opnai", "hosted_vllm", "unknown provider 'opnai'"),
        ("{kind: Model, name: m, model: %s/x}", "antropic", "azure", "unknown provider 'antropic'"),
    ],
)
def test_what_could_never_work_is_caught(project, manifest, wrong, right, said):
    found = only_problem(project, manifest % wrong)
    assert said in found.message
    assert found.severity == ("warning" if "provider" in said else "error")
    assert problems(project, manifest % right) == []


def test_an_error_in_the_settings_names_their_file(project):
    project.write("platform.yaml", "varz: {}")
    assert only_problem(project, AGENT % "").message == "unknown key 'varz' in platform.yaml"
