"""A compile that reuses earlier work must say just what a fresh one says."""

import json
import random

import pytest

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.checks.context import Installed
from agentsd.compiler.project import Compilation
from agentsd.compiler.revision import Resource
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.lock import Lock, LockedToolset
from agentsd.tools.library import BUILTIN_SPECS
from tests.compiler.checking import compiled
from tests.support.effort import cases

AGENTS, SKILLS, GRANTS, TRIGGERS = (
    [f"{prefix}{n}" for n in range(3)] for prefix in ("agent-", "skill-", "grant-", "trigger-")
)
STEPS = [
    {"value": 1},
    {"tool": "memory.keys"},
    {"tool": "fs.list"},
    *({"tool": f"skill.{name}"} for name in SKILLS),
    *({"tool": f"agent.{name}", "with": {"message": "Hi"}} for name in AGENTS),
]
RULES = [{"allow": tools} for tools in ("memory.*", "fs.list", "skill.*", "agent.*", "*")] + [{"deny": "fs.*"}]


def invent(name, chance):
    def some(choices):
        return chance.sample(choices, chance.randint(0, 2))

    if name in AGENTS:
        hook = {"on_start": chance.choice(SKILLS)} if chance.random() < 0.3 else {}
        return {"kind": "Agent", "skills": some(SKILLS), "grants": some(GRANTS) + some(RULES), **hook}
    if name in SKILLS:
        inputs = {"n": "integer"} if chance.random() < 0.1 else {}
        return {"kind": "Skill", "inputs": inputs, "steps": {"x": chance.choice(STEPS)}}
    if name in GRANTS:
        return {"kind": "Grant", "rules": some(RULES)}
    job = chance.choice([{"message": "Hi"}, {"skill": chance.choice(SKILLS)}])
    return {"kind": "Trigger", "cron": "@daily", "agent": chance.choice(AGENTS), **job}


def verdict(project, cache):
    try:
        compiled = Compilation(ProjectFiles(project.root), "default", cache).check(Installed(BUILTIN_SPECS, bool))
    except ProjectError as error:
        return None, error.diagnostics
    return compiled.revision.digest, compiled.warnings


@pytest.mark.parametrize("seed", range(cases(1)))
def test_after_any_edit_the_cache_changes_no_verdict(project, seed):
    def save(name, manifest):
        project.write(f"agents.d/{name}.yaml", json.dumps({"name": name, **manifest}))

    chance, cache, verdicts = random.Random(seed), ParseCache(), set()
    valid = {name: {"kind": "Agent"} for name in AGENTS} | {name: {"kind": "Grant", "rules": []} for name in GRANTS}
    valid |= {name: {"kind": "Skill", "steps": {"x": {"value": 1}}} for name in SKILLS}
    valid |= {name: {"kind": "Trigger", "cron": "@daily", "agent": AGENTS[0], "message": "Hi"} for name in TRIGGERS}
    for name, manifest in valid.items():
        save(name, manifest)
    for _ in range(150):
        name = chance.choice(list(valid))
        edited = invent(name, chance)
        save(name, edited)
        digest, _ = found = verdict(project, cache)
        assert found == verdict(project, ParseCache())
        verdicts.add(bool(digest))
        valid[name] = edited if digest else valid[name]
        save(name, valid[name])
    assert verdicts == {True, False}


def lock(tool):
    source = Resource({"mcp": {"command": "server"}}).source_digest
    spec = ToolSpec(name=tool, description="", effect="read", input={"type": "object"})
    return Lock(toolsets={"t": LockedToolset(source, [spec])}).text()


MAIN, OTHER = "agents.d/main.yaml", "agents.d/other.yaml"
AGENT = "{kind: Agent, name: a}"
ANY_SKILL = "{kind: Agent, name: a, skills: [outer], grants: [{allow: 'skill.*'}]}"
INNER = "{kind: Skill, name: inner, steps: {x: {value: 1}}}"
UNGRANTED = {OTHER: INNER.replace("value: 1", "tool: fs.list")}
TRIGGER = "{kind: Trigger, name: t, cron: '@daily', agent: a, message: Hi}"
MODEL = "{kind: Model, name: m, model: openai/gpt-4o, default_for: [chat]}"
EDITS = {
    "a skill that another calls": (
        [ANY_SKILL, "{kind: Skill, name: outer, steps: {x: {tool: skill.inner}}}"],
        {OTHER: INNER},
        UNGRANTED,
    ),
    "a skill that a loop may call": (
        [ANY_SKILL, "{kind: Skill, name: outer, steps: {x: {agent_loop: Go, tools: [skill.inner]}}}"],
        {OTHER: INNER},
        UNGRANTED,
    ),
    "a skill that only a trigger names": (
        [ANY_SKILL.replace("outer", ""), TRIGGER.replace("message: Hi", "skill: inner")],
        {OTHER: INNER},
        UNGRANTED,
    ),
    "an input under a glob": (
        ["{kind: Agent, name: a, grants: [{allow: 'skill.*', where: {n: x}}]}"],
        {OTHER: INNER.replace("steps", "inputs: {n: string}, steps")},
        {OTHER: INNER},
    ),
    "a tool under a glob": (
        ["{kind: Agent, name: a, grants: [{allow: '*.shout'}]}", "{kind: Toolset, name: t, mcp: {command: server}}"],
        {"platform.lock": lock("t.shout")},
        {"platform.lock": lock("t.whisper")},
    ),
    "the last resource of a skill under a glob": (
        [ANY_SKILL, "{kind: Skill, name: outer, steps: {x: {tool: guide.read, with: {skill: g, path: a.md}}}}"],
        {"skills.d/g/SKILL.md": "---\nname: g\ndescription: Guides.\n---\nRead on.", "skills.d/g/a.md": "Text"},
        {"skills.d/g/a.md": None},
    ),
    "the default model": (
        ["{kind: Agent, name: a, instructions: Hi}"],
        {OTHER: MODEL},
        {OTHER: MODEL.replace("chat", "embedding")},
    ),
    "a deletion": (["{kind: Agent, name: a, skills: [inner]}"], {OTHER: INNER}, {OTHER: None}),
    "a trigger's agent": ([AGENT], {OTHER: TRIGGER}, {OTHER: TRIGGER.replace("agent: a", "agent: nobody")}),
    "a second heir": (
        ["{kind: Agent, name: a, renamed_from: old}"],
        {OTHER: "{kind: Agent, name: b}"},
        {OTHER: "{kind: Agent, name: b, renamed_from: old}"},
    ),
    "a copy of a file": ([AGENT], {OTHER: INNER}, {"agents.d/copy.yaml": INNER}),
    "a var that a run reads": (
        ["{kind: Skill, name: s, steps: {x: {value: '{{ vars.v.k }}'}}}"],
        {"platform.yaml": "vars: {v: {k: 1}}"},
        {"platform.yaml": "vars: {v: {other: 1}}"},
    ),
    "a default": ([AGENT], {}, {"platform.yaml": "defaults: {budget: {usd: 1}}"}),
    "a prompt": (["{kind: Agent, name: a, instructions: {file: a.md}}"], {"a.md": "Hi"}, {"a.md": "Bye"}),
    "a document": (["{kind: Knowledge, name: k, files: [a.md]}"], {"a.md": "Hi"}, {"a.md": "Bye"}),
}
"""Manifests that stay as they are, the other files, and an edit. None deletes a file."""


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_reaches_all_that_it_bears_on(project, name):
    def verdict_with(files):
        for path, text in files.items():
            if text is None:
                (project.root / path).unlink()
            else:
                project.write(path, text)
        return verdict(project, cache)

    (manifests, files, edit), cache = EDITS[name], ParseCache()
    digest, warnings = verdict_with({MAIN: "\n---\n".join(manifests)} | files)
    assert digest and not warnings
    edited = verdict_with(edit)
    assert edited != (digest, warnings)
    assert edited == verdict(project, cache) == verdict(project, ParseCache())


def test_vars_in_another_order_are_not_served_from_the_cache(project):
    for pair in ("ab", "ba"):
        project.write("platform.yaml", f"vars: {{folders: {{{pair[0]}: 1, {pair[1]}: 1}}}}")
        found = compiled(project, "{kind: Agent, name: a, workspace: '{{ vars.folders | first }}'}")
        assert found.revision.agents["a"].workspace == pair[0]
