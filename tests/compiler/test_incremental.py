"""A compile that reuses earlier work must say just what a fresh one says."""

import json
import random

import pytest

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.checks.context import Installed
from agentsd.compiler.project import Compilation
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import ProjectFiles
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


def test_an_edit_to_a_skill_reaches_the_agents_of_the_skills_that_call_it(project):
    project.manifests("""
        {kind: Agent, name: a, skills: [outer], grants: [{allow: "skill.*"}]}
        ---
        {kind: Skill, name: outer, steps: {x: {tool: skill.inner}}}
    """)
    cache = ParseCache()
    for step, is_valid in (("value: 1", True), ("tool: fs.list", False)):
        project.write("agents.d/inner.yaml", f"{{kind: Skill, name: inner, steps: {{x: {{{step}}}}}}}")
        assert bool(verdict(project, cache)[0]) == is_valid


def test_vars_in_another_order_are_not_served_from_the_cache(project):
    for pair in ("ab", "ba"):
        project.write("platform.yaml", f"vars: {{folders: {{{pair[0]}: 1, {pair[1]}: 1}}}}")
        found = compiled(project, "{kind: Agent, name: a, workspace: '{{ vars.folders | first }}'}")
        assert found.revision.agents["a"].workspace == pair[0]
