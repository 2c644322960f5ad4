import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.compiler.graph import cycles
from tests.compiler.checking import at_caret, only_problem, problems

OTHERS = """
{kind: Agent, name: helper, skills: [greet]}
---
{kind: Skill, name: greet, inputs: {who: string}, steps: {hi: {value: 1}}}
---
{kind: Grant, name: reading, rules: [{allow: fs.read}]}
---
{kind: Model, name: fast, model: openai/gpt-4o, default_for: [chat]}
"""
LABEL = "{llm: x, schema: {type: object, properties: {label: {type: string}}}}"


def agent(text):
    return f"kind: Agent\nname: a\n{text}"


def steps(*lines):
    return "kind: Skill\nname: s\ninputs: {title: string, count: integer}\nsteps:\n" + textwrap.indent(
        "\n".join(lines), "  "
    )


def trigger(*lines, source="cron: '@daily'"):
    return "\n".join(["kind: Trigger\nname: t", source, *lines])


def cron(expression):
    return trigger("agent: helper", "message: hi", source=f"cron: '{expression}'")


# The manifest, what the caret points at, and what is said.
MISTAKES = [
    ("kind: agent\nname: a", "agent", "unknown kind 'agent'", "did you mean 'Agent'?"),
    ("name: a", "name", "missing the key 'kind'", "Agent"),
    ("- kind: Agent", "- kind", "a manifest is a mapping", "---"),
    ("kind: Agent", "kind", "'name' is missing", ""),
    ("kind: Agent\nname: My Agent", "My Agent", "lowercase", ""),
    (agent("instruction: hi"), "instruction", "unknown key", "did you mean 'instructions'?"),
    (agent("instructions: {path: a.md}"), "instructions", "must be text", "{file: PATH}"),
    (agent("budget: {time: soon}"), "soon", "expected a duration", ""),
    (agent("skills: [greet, gret]"), "gret]", "unknown skill 'gret'", "did you mean 'greet'?"),
    (agent("model: fsat"), "fsat", "unknown model 'fsat'", "did you mean 'fast'?"),
    (agent("grants: [readng]"), "readng", "unknown grant", "did you mean 'reading'?"),
    (agent("grants: [fs.read]"), "fs.read", "unknown grant", "- allow: fs.read"),
    (agent("grants: [{allow: fs.raed}]"), "fs.raed", "unknown tool", "did you mean 'fs.read'?"),
    (agent("grants: [{deny: agent.helpr}]"), "agent.helpr", "unknown tool", "did you mean 'agent.helper'?"),
    (agent("grants: [{allow: 'memroy.*'}]"), "'memroy", "warning: 'memroy.*' matches no tool", ""),
    (agent("grants: [{allow: fs.read, where: {pth: a}}]"), "pth", "no argument 'pth'", "did you mean 'path'?"),
    (agent("grants: [{allow: http.get, where: {host: 'https://a.b'}}]"), "'https", "host name alone", "`url`"),
    (agent("grants: [{allow: fs.read, deny: fs.write}]"), "{allow", "either `allow` or `deny`", ""),
    (agent("instructions: |\n  One.\n  Of {{ vars.rpo }}."), "vars.rpo", "unknown var 'rpo'", "did you mean 'repo'?"),
    (agent("instructions: '{{ vars.chat.chanel }}'"), "vars.chat", "no field 'chanel'", "did you mean 'channel'?"),
    (agent("instructions: '{{ vars.repo.name }}'"), "vars.repo", "of type string", ""),
    (agent("instructions: '{{ env.HOME }}'"), "env.HOME", "unknown name 'env'", "cannot read the environment"),
    (agent("model: '{{ run.user }}'"), "run.user", "unknown name 'run'", "plan time"),
    (agent("description: '{{ vars.rpo }}'"), "vars.rpo", "unknown var", "did you mean 'repo'?"),
    (agent("renamed_from: helper"), "helper", "still defined", ""),
    (steps("a: {lmm: hi}"), "lmm", "unknown key 'lmm'", "did you mean 'llm'?"),
    (steps("a: {llm: hi, tool: fs.read}"), "a:", "exactly one of", ""),
    (steps("a: {llm: hi, retries: 3}"), "retries", "unknown key", "did you mean 'retry'?"),
    (steps("my-step: {llm: hi}"), "my-step", "templates read this name", ""),
    (steps("a: {llm: '{{ inputs.titel }}'}"), "inputs.titel", "unknown input", "did you mean 'title'?"),
    (steps("a: {llm: '{{ title }}'}"), "title }}", "unknown name", "did you mean 'inputs.title'?"),
    (steps("a: {llm: '{{ inputs.title | uper }}'}"), "uper", "unknown filter", "did you mean 'upper'?"),
    (steps("a: {llm: '{{ inputs.title + }}'}"), "}}", "", ""),
    (steps("a: {llm: '{{ item }}'}"), "item", "unknown name", "`each`"),
    (steps("first: {llm: x}", "b: {llm: '{{ steps.frist }}'}"), "steps.frist", "unknown step", "mean 'first'?"),
    (steps("first: {llm: x}", "b: {llm: x, after: frist}"), "frist", "unknown step", "did you mean 'first'?"),
    (steps(f"a: {LABEL}", "b: {llm: '{{ steps.a.lable }}'}"), "steps.a", "no field 'lable'", "mean 'label'?"),
    (steps("a: {llm: x}", "b: {llm: '{{ steps.a.label }}'}"), "steps.a", "no field 'label'", "`schema`"),
    (steps("a: {value: {one: 1}}", "b: {llm: '{{ steps.a.on }}'}"), "steps.a", "no field 'on'", "mean 'one'?"),
    (steps("a: {llm: x, each: [1]}", "b: {llm: '{{ steps.a.x }}'}"), "steps.a", "of type array", "map("),
    (steps("a: {llm: '{{ steps.b }}'}", "b: {llm: x, after: a}"), "a:", "wait for each other: a → b → a", ""),
    (steps("a: {llm: x, when: inputs.count > 1}"), "inputs.count", "must be one expression", "{{"),
    (steps("a: {llm: x, each: '{{ inputs.title }}'}"), "'{{", "must give a list", ""),
    (steps("a: {llm: x, schema: {type: strng}}"), "strng", "not a valid JSON Schema", "did you mean 'string'?"),
    (steps("a: {llm: x, model: fsat}"), "fsat", "unknown model", "did you mean 'fast'?"),
    (steps("a: {agent_loop: x, tools: [fs.raed]}"), "fs.raed", "unknown tool", "did you mean 'fs.read'?"),
    (steps("a: {tool: 'fs.*'}"), "'fs.*", "unknown tool", ""),
    (steps("a: {tool: fs.read}"), "a:", "fs.read needs the argument 'path'", "`with`"),
    (steps("a: {tool: memory.get, with: {key: k, defualt: 1}}"), "defualt", "no argument", "mean 'default'?"),
    (steps("a: {tool: fs.read, with: {path: 7}}"), "7", "argument 'path' of fs.read", ""),
    (steps("a: {tool: fs.read, with: {path: '{{ inputs.count }}'}}"), "'{{", "but this gives integer", "| string"),
    (steps("a: {tool: skill.greet}"), "a:", "needs the input 'who'", ""),
    (steps("a: {tool: skill.greet, with: {who: [1]}}"), "who", "input 'who' of skill.greet", ""),
    (steps("a: {tool: skill.s, with: {title: t, count: 1}}"), "skill.s", "call each other without end: s → s", ""),
    (trigger("agent: helpr", "message: hi"), "helpr", "unknown agent", "did you mean 'helper'?"),
    (trigger("agent: helper", "skill: gret"), "gret", "unknown skill", "did you mean 'greet'?"),
    (trigger("agent: helper", "skill: greet", "with: {who: a, hwo: b}"), "hwo", "no input 'hwo'", "mean 'who'?"),
    (trigger("agent: helper", "message: '{{ event.body }}'"), "event.body", "no field 'body'", "scheduled_at"),
    (cron("@daily") + "\ntimezone: Europe/Berln", "Europe", "unknown time zone", "mean 'Europe/Berlin'?"),
    (cron("0 0 31 2 *"), "'0 0 31", "never comes", ""),
    (cron("0 */5 * * * *"), "'0 */5", "5 fields", ""),
    (cron("61 * * * *"), "'61", "not a cron expression", ""),
    ("{kind: Toolset, name: shop, python: nowhere.py}", "nowhere", "there is no file", "root"),
]


@pytest.fixture(autouse=True)
def _others(project):
    project.write("platform.yaml", "vars: {repo: acme/widgets, chat: {channel: ops}}")
    project.write("skills.d/others.yaml", OTHERS)


@pytest.mark.parametrize(("manifest", "caret", "message", "hint"), MISTAKES, ids=lambda it: it[-30:])
def test_a_mistake_is_reported_once_at_its_place(project, manifest, caret, message, hint):
    found = only_problem(project, manifest)
    assert found.file == "agents.d/main.yaml"
    assert found.source == manifest.split("\n")[found.line - 1]
    assert at_caret(found).startswith(caret)
    assert message in found.headline
    assert hint in (found.hint or "")


@pytest.mark.parametrize(
    ("step", "rule"),
    [
        ("{tool: memory.get, with: {key: k}}", "- allow: memory.get"),
        ("{agent_loop: Go., tools: [memory.get]}", "- allow: memory.get"),
        ("{tool: http.get, with: {url: 'https://a.example/{{ run.id }}'}}", 'where: {host: "a.example"}}'),
    ],
)
def test_the_rule_that_is_printed_for_an_ungranted_step_mends_it(project, step, rule):
    project.write("skills.d/s.yaml", steps(f"a: {step}"))
    found = only_problem(project, agent("skills: [s]"))
    assert (found.file, found.line) == ("skills.d/s.yaml", 5)
    assert found.hint.endswith(rule)
    assert problems(project, agent("skills: [s]\ngrants:\n" + found.hint.partition("`grants`:")[2])) == []


def test_grants_are_checked_through_the_skills_that_a_skill_calls(project):
    project.write("skills.d/inner.yaml", "{kind: Skill, name: inner, steps: {a: {tool: memory.keys}}}")
    project.write("skills.d/s.yaml", steps("a: {tool: skill.inner}"))
    found = only_problem(project, agent("skills: [s]\ngrants: [{allow: '*'}, {deny: memory.*}]"))
    assert (found.file, found.message) == ("skills.d/inner.yaml", "the agent 'a' is denied memory.keys")
    assert "deny memory.*" in found.hint


def test_constant_arguments_outside_a_rule_are_warned_of(project):
    project.write("skills.d/s.yaml", steps("a: {tool: memory.get, with: {key: other}}"))
    found = only_problem(project, agent("skills: [s]\ngrants: [{allow: memory.get, where: {key: mine/*}}]"))
    assert "do not allow memory.get with these arguments" in found.message


def test_a_trigger_cannot_run_a_skill_that_its_agent_lacks(project):
    found = only_problem(project, agent("---\n") + trigger("agent: a", "skill: greet", "with: {who: me}"))
    assert found.hint == "add `greet` to its `skills`"


def test_all_mistakes_are_reported_at_once(project):
    project.write("agents.d/broken.yaml", "kind: Skill\nname: unreadable\nsteps: [")
    project.write("agents.d/s.yaml", steps("a: {llm: '{{ nope }}', tiemout: 1s, after: a}", "b: {value: 1, after: b}"))
    found = problems(project, agent("modle: fast\nskills: [unreadable, s, absent]\nmax_steps: many"))
    assert [(it.file.removeprefix("agents.d/"), it.line, it.message.split("'")[:2][-1][:30]) for it in found] == [
        ("broken.yaml", 3, "<stream end>"),
        ("main.yaml", 3, "modle"),
        ("main.yaml", 4, "absent"),
        ("main.yaml", 5, "max_steps"),
        ("s.yaml", 5, "these steps wait for each othe"),
        ("s.yaml", 5, "nope"),
        ("s.yaml", 5, "tiemout"),
        ("s.yaml", 6, "these steps wait for each othe"),
    ]


@pytest.mark.parametrize(
    "manifest",
    [
        "kind: Skill\nname: s\ninput: {a: string}\nsteps: {x: {value: '{{ inputs.a }}'}}",
        "kind: Skill\nname: s\ninputs: {a: strng}\nsteps: {x: {value: '{{ inputs.a }}'}}",
        steps("a: {tool: fs.read, args: {path: a}}"),
        steps("a: {llm: '{{ item }}', for_each: [1]}"),
        steps("a: {llm: 1}", "b: {llm: '{{ steps.a }}'}"),
        agent("grant: [reading]\nskills: [greet]"),
        "{kind: Grant, name: g, rule: []}\n---\n" + agent("grants: [g]"),
    ],
)
def test_one_mistake_does_not_make_others_appear(project, manifest):
    messages = [found.message for found in problems(project, manifest)]
    assert len([it for it in messages if "is missing" not in it]) == 1, messages


def test_many_errors_each_get_their_own_line_and_suggestions_stop_at_a_budget(project):
    count = 400
    found = problems(project, steps(*(f"s{n}: {{value: 1, after: s{n}_}}" for n in range(count))))
    assert [it.line for it in found] == list(range(5, count + 5))
    assert found[0].hint
    assert not found[-1].hint


@given(st.dictionaries(st.sampled_from("abcdef"), st.sets(st.sampled_from("abcdef"))))
def test_cycles_are_real_and_disjoint_and_none_is_found_only_if_there_is_none(graph):
    found = list(cycles(graph))
    for cycle in found:
        assert cycle[0] == cycle[-1]
        assert all(after in graph[node] for node, after in pairwise(cycle))
    nodes = [node for cycle in found for node in cycle[1:]]
    assert len(nodes) == len(set(nodes))
    left = set(graph)
    while free := {node for node in left if not graph[node] & left}:
        left -= free
    assert bool(found) == bool(left)
