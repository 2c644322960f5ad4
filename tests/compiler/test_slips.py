import pytest

from agentsd.templates import analyze
from agentsd.templates.filters import FILTERS
from tests.compiler.checking import only_problem, problems

STEP = "{kind: Skill, name: s, steps: {x: {%s}}}"
AGENT = "{kind: Agent, name: a, %s}"
HOOK = AGENT % "" + '\n---\n{kind: Trigger, name: h, agent: a, webhook: {verify: none}, message: "{{ %s }}"}'
SEARCH = "{kind: Knowledge, name: handbook, files: handbook.md}\n---\n" + STEP % (
    "tool: knowledge.search, with: {query: q, knowledge: %s}"
)
PASSED_ON = """
kind: Skill
name: s
steps:
  get: {tool: http.get, with: {url: "https://a.example"}}
  same: {value: "{{ steps.get }}"}
  held: {value: {reply: "{{ steps.same }}"}}
output: "{{ steps.held.reply.%s }}"
"""
PATHS = AGENT % "grants: [{allow: fs.*, where: {path: '%s'}}]"


@pytest.mark.parametrize(
    ("manifest", "wrong", "right", "said"),
    [
        (STEP % "tool: time.sleep, with: {duration: %s}", "soon", "5m", "expected a duration"),
        (STEP % "tool: human.ask, with: {question: q, expires: %s}", "soon", "'{{ 5 }}'", "expected a duration"),
        (HOOK, "event.headers['X-GitHub-Event']", "event.headers['x-github-event']", "lowercase"),
        (AGENT % "params: {%s: []}", "mcp_servers", "stop", "cannot be set in params"),
        (PATHS, "/etc/**", "etc/**", "can never match"),
        (PATHS, "a/../../b", "..b/*", "can never match"),
        (STEP % "value: '{{ run.started_at | %s }}'", "shift", "shift(by=5)", "needs an argument"),
        (STEP % "value: '{{ run.id | %s }}'", "replace(1)", "replace(1, 2)", "needs 2 arguments"),
        (STEP % "value: '{{ [1] | sort(%s=true) }}'", "revers", "reverse", "unknown argument of `sort`"),
        (STEP % "value: '{{ [] | map(%s=1) }}'", "atribute", "attribute", "unknown argument of `map`"),
        (STEP % "value: '{{ 1 | int(%s=0) }}'", "defualt", "default", "unknown argument of `int`"),
        (STEP % "tool: http.get, with: {url: '%s'}", "a.example/{{ 1 }}", "HTTP{{ 1 }}", "starts with https://"),
        (STEP % "tool: event.emit, with: {channel: %s}", "platform.news", "platforms", "only the platform"),
        (SEARCH, "handbok", "handbook", "unknown knowledge"),
        (PASSED_ON, "stauts", "status", "has no field 'stauts'"),
        (AGENT % "model: %s/gpt-4o", "opnai", "vertex_ai_beta", "unknown provider 'opnai'"),
        ("{kind: Model, name: m, model: %s/x}", "antropic", "xinference", "unknown provider 'antropic'"),
    ],
)
def test_what_could_never_work_is_caught(project, manifest, wrong, right, said):
    project.write("handbook.md", "Be kind.")
    found = only_problem(project, manifest % wrong)
    assert said in found.message
    assert found.severity == ("warning" if "provider" in said else "error")
    assert problems(project, manifest % right) == []


def test_an_error_in_the_settings_names_their_file(project):
    project.write("platform.yaml", "varz: {}")
    assert only_problem(project, AGENT % "").message == "unknown key 'varz' in platform.yaml"


FOUND = """
kind: Skill
name: s
inputs: {n: integer}
steps:
  found:
    llm: hi
    schema: {properties: {label: {enum: [bug, task]}, rows: {type: array, items: {properties: {title: {}}}}}}
  part: {tool: skill.part}
  x: {%s}
---
{kind: Skill, name: part, steps: {x: {value: 1}}, output: {title: 1}}
"""


@pytest.mark.parametrize(
    "step",
    [
        'value: "{% for row in steps.found.rows[:3] | reverse %}{{ row.FIELD }}{% endfor %}"',
        'value: "{% set rows = steps.found.rows %}{% with row = rows | first %}{{ row.FIELD }}{% endwith %}"',
        "value: \"{{ steps.found.rows | selectattr('FIELD') }}\"",
        "value: \"{{ steps.found.rows | select | map(attribute='FIELD') }}\"",
        'each: "{{ steps.found.rows | unique }}", value: "{{ item.FIELD }}"',
        'value: "{{ steps.part.FIELD }}"',
    ],
)
def test_a_field_is_checked_however_its_holder_is_reached(project, step):
    found = only_problem(project, FOUND % step.replace("FIELD", "titel"))
    assert "has no field 'titel'" in found.message
    assert found.hint == "did you mean 'title'?"
    assert problems(project, FOUND % step.replace("FIELD", "title")) == []


def test_a_field_that_a_template_looks_for_or_may_find_elsewhere_is_no_mistake(project):
    text = (
        "{% for row in steps.found.rows %}{{ row.a | default(1) }}{{ row.b if 'b' in row }}{% endfor %}"
        "{% for row in steps.found.rows | selectattr('c', 'defined') %}{{ row.c }}{% endfor %}"
        "{% for row in steps.found.rows | map(attribute='d', default={}) %}{{ row.e }}{% endfor %}"
        "{% for key, row in steps.found | items %}{{ row.f }}{% endfor %}"
        "{% set it = steps.found %}{% if inputs.n %}{% set it = steps.part %}{% endif %}{{ inputs.n or it.label }}"
        "{% raw %}{inputs.n}{% endraw %}"
    )
    assert problems(project, FOUND % f'value: ["{text}", inputs.json]') == []


@pytest.mark.parametrize(
    ("step", "wrong", "right", "said"),
    [
        ("value: \"{{ steps.found.label == '%s' }}\"", "bgu", "bug", "warning: 'steps.found.label' is never \"bgu\""),
        ('value: "{{ inputs.n in [1, %s] }}"', "'2'", "2", "it is of type integer"),
        ("value: \"{{ 0 | date('%s') }}\"", "YYYY-MM-DD", "%F", "has no date directive"),
        ("value: \"{{ 0 | date(zone='%s') }}\"", "Berlin", "Europe/Berlin", "unknown time zone"),
        ("value: \"{{ 0 | shift('%s') }}\"", "1 day", "1d", "expected a duration"),
        ('value: "{%% for n in [1] %%}{{ loop.%s }}{%% endfor %%}"', "idx", "index", "did you mean 'index'?"),
        ('llm: "Count to %s."', "{inputs.n}", "{{inputs.n}}", "write {{ inputs.n }}"),
        ("value: {a: %s}", "steps.found.label", "'{{ steps.found.label }}'", "is taken as text"),
        ("llm: %s", "prompts/a.md", "Read prompts/a.md", "write {file: prompts/a.md}"),
        ("llm: hi, schema: %s", "{label: string}", "{properties: {label: {}}, x-mine: 1}", "go under `properties`"),
        ("llm: hi, schema: {anyOf: [{items: {%s: []}}]}", "requierd", "required", "did you mean 'required'?"),
        ("llm: hi, schema: {type: [string, %s]}", "null", "'null'", 'quote it: "null"'),
    ],
)
def test_what_would_quietly_do_something_else_is_caught(project, step, wrong, right, said):
    assert said in str(only_problem(project, FOUND % (step % wrong)))
    assert problems(project, FOUND % (step % right)) == []


def test_an_agent_that_no_model_would_answer_for_gets_a_warning(project):
    manifests = AGENT % "instructions: hi" + "\n---\n{kind: Model, name: fast, model: openai/x, default_for: [%s]}"
    assert "add `model: fast`" in only_problem(project, manifests % "").hint
    assert problems(project, manifests % "chat") == []


def test_settings_under_another_name_are_not_passed_over_in_silence(project):
    project.write("platform.yml", "defaults: {budget: {usd: 1}}")
    assert only_problem(project, AGENT % "").headline.startswith("platform.yml:1:1: warning: this file is not read")


def test_each_expression_of_pages_is_left_for_the_run(project):
    pages = ", ".join(f"{key}: '{{{{ body.x }}}}'" for key in ("items", "next", "partial", "when", "key"))
    toolset = "{kind: Toolset, name: t, http: {base_url: 'https://a.test', tools: {list: {pages: {%s}}}}}"
    assert problems(project, toolset % pages) == []


def test_every_filter_refuses_a_keyword_that_it_does_not_take_unless_it_takes_any():
    lenient = {name for name in FILTERS if not any("'nosuch'" in it.message for it in _flaws(f"1 | {name}(nosuch=1)"))}
    texts, choices = {"capitalize", "lower", "split", "upper"}, {"reject", "rejectattr", "select", "selectattr"}
    assert lenient == {"format", "merge", *texts, *choices}
    assert _flaws("[[1]] | map('join', d='-')") == ()


def _flaws(expression):
    return analyze(f"{{{{ {expression} }}}}").flaws
