"""Checks rules, and that each agent is granted what its skills call."""

import posixpath
from collections.abc import Iterator
from typing import NamedTuple

from agentsd.compiler.bundled import is_bundled
from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.revision import resource_key
from agentsd.contracts.errors import Failure
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import encode
from agentsd.manifests.agent import Agent
from agentsd.manifests.grant import Rule
from agentsd.manifests.places import Place, Problem, texts
from agentsd.manifests.skill import LoopStep, Skill, Step, ToolStep
from agentsd.policy.addresses import host_of
from agentsd.policy.arguments import HOST, Shape
from agentsd.policy.globs import is_glob
from agentsd.policy.grants import ToolRules
from agentsd.policy.spellings import ALIAS, formats_of, respelled, spelled
from agentsd.templates import is_template


def check_rule(place: Place, rule: Rule, context: CheckContext) -> Iterator[Problem]:
    patterns = rule.allow or rule.deny
    for index, pattern in enumerate(patterns):
        yield from context.check_tool((*place, "allow" if rule.allow else "deny", index), pattern)
    if not rule.where or any(map(context.unsure_of, patterns)):
        return
    specs = [context.catalog[tool] for pattern in patterns for tool in context.catalog.matching(pattern)]
    yield from _check_spellings(place, rule, specs)
    if not specs or any(spec.input.get("additionalProperties") is not False for spec in specs):
        return
    takes_url = any(Shape(spec).urls for spec in specs)
    known = {name for spec in specs for name in spec.input.get("properties", ())} | ({HOST} if takes_url else set())
    for argument in rule.where:
        if argument.partition(".")[0] not in known:
            message = f"{', '.join(patterns)} has no argument '{argument}'"
            yield Problem((*place, "where", argument), message, context.suggest(argument, known), at_key=True)
    if all(spec.name.startswith("fs.") for spec in specs):
        for argument in sorted({name for spec in specs for name in Shape(spec).paths} & rule.where.keys()):
            for index, glob in enumerate(rule.where[argument]):
                if posixpath.normpath(glob).partition("/")[0] in ("", ".."):
                    message = f"'{glob}' can never match: paths are relative to the workspace, and stay inside it"
                    yield Problem((*place, "where", argument, index), message, "to move that root, set `workspace`")
    for index, host in enumerate(rule.where.get(HOST, ()) if takes_url else ()):
        if "/" in host or host.count(":") == 1 or not host.isascii():
            message = "`host` is a host name alone, in ASCII, with no scheme, port or path"
            yield Problem((*place, "where", HOST, index), message, "to match more of the address, use `url`")


def _check_spellings(place: Place, rule: Rule, specs: list[ToolSpec]) -> Iterator[Problem]:
    formats = {name: form for spec in specs for name, form in formats_of(spec.input).items()}
    for argument in sorted(formats.keys() & rule.where.keys()):
        if formats[argument] == ALIAS and rule.deny:
            message = f"a call may give '{argument}' as an id or as a name, so this rule cannot stop every one"
            yield Problem((*place, "where", argument), message, "allow those that may be used", "warning", at_key=True)
        for index, glob in enumerate(rule.where[argument]):
            if (usual := spelled(formats[argument], glob)) != glob:
                message = (
                    f"'{glob}' can never match: the service takes '{argument}' in any case, so rules see lowercase"
                )
                yield Problem((*place, "where", argument, index), message, f"write '{usual}'")


def ungranted_steps(agent: Agent, context: CheckContext) -> Iterator[tuple[str, Problem]]:
    """The steps that would be denied when this agent runs them, each with the key of the manifest to show."""
    catalog = context.catalog
    if any(isinstance(entry, str) and entry not in context.revision.grants for entry in agent.grants):
        return  # its rules are not all known
    pending = list(dict.fromkeys(_named_skills(agent, context)))
    seen = set(pending)
    while pending:
        skill = context.revision.skills[pending.pop()]
        denials = []
        for name, step in skill.steps.items():
            for place, tool in _tools_of(("steps", name), step):
                if tool not in catalog and tool.partition(".")[0] not in context.stale_toolsets:
                    continue
                rules = catalog.rules(agent.name, tool)
                if problem := _denial(place, agent.name, tool, step, rules, context):
                    denials.append(_Denial(tool, step, rules, problem))
                elif tool.startswith("skill.") and (called := tool.removeprefix("skill.")) not in seen:
                    seen.add(called)
                    pending.append(called)
        if denials and is_bundled(skill):
            yield from ((resource_key("Agent", agent.name), problem) for problem in _in_one(agent, skill, denials))
        else:
            yield from ((resource_key("Skill", skill.name), denial.problem) for denial in denials)


class _Denial(NamedTuple):
    tool: str
    step: Step
    rules: ToolRules
    problem: Problem


def _in_one(agent: Agent, skill: Skill, denials: list[_Denial]) -> Iterator[Problem]:
    """A bundled skill has a Grant of its family's name. Denying a tool that it can do without is no mistake."""
    for it in denials:
        if it.rules.denies and it.step.on_error == "fail":
            message = f"{it.problem.message}, which the skill '{skill.name}' needs"
            yield Problem(("grants",), message, it.problem.hint, it.problem.severity, at_key=True)
    if missing := [it.tool for it in denials if not it.rules.denies]:
        grant = skill.name.partition("-")[0]
        message = f"the agent '{agent.name}' is not granted what the skill '{skill.name}' calls: {', '.join(missing)}"
        hint = "allow each, or deny those that it is to do without"
        if grant not in agent.grants:
            hint = f"add to its `grants`:  - {grant}"
        yield Problem(("skills",), message, hint, at_key=True)


def _named_skills(agent: Agent, context: CheckContext) -> Iterator[str]:
    """A glob such as `skill.*` permits skills without meaning that the agent will run each."""
    for pattern in sorted(context.revision.policy(agent.name).allowed_patterns):
        if pattern.startswith("skill.") and pattern in context.catalog:
            yield pattern.removeprefix("skill.")
    yield from context.triggered_skills.get(agent.name, ())


def _tools_of(place: Place, step: Step) -> Iterator[tuple[Place, str]]:
    if isinstance(step, ToolStep):
        yield (*place, "tool"), step.tool
    elif isinstance(step, LoopStep):
        yield from (
            ((*place, "tools", index), tool) for index, tool in enumerate(step.tools or ()) if not is_glob(tool)
        )


def _denial(place: Place, agent: str, tool: str, step: Step, rules: ToolRules, context: CheckContext) -> Problem | None:
    if rules.allows and not rules.possible:
        rule, origin = next(granted for granted in rules.denies if not granted.rule.where)
        return Problem(place, f"the agent '{agent}' is denied {tool}", f"by the rule `{rule}`, in its {origin}")
    if not rules.possible:
        hint = f"add to its `grants`:  - {_rule_for(tool, step)}"
        return Problem(place, f"the agent '{agent}' runs this step, but is not granted {tool}", hint)
    conditional = any(granted.rule.where for granted in (*rules.allows, *rules.denies))
    if not conditional or not isinstance(step, ToolStep) or not context.spec(tool):
        return None
    if any(is_template(text) for _, text in texts(step.arguments)):
        return None
    try:
        schema = context.catalog.schema(tool)
        if rules.decide(respelled(formats_of(schema.source), schema.with_defaults(step.arguments))).allowed:
            return None
    except (Failure, ValueError):
        return None
    message = f"the grants of the agent '{agent}' do not allow {tool} with these arguments"
    return Problem(
        place, message, "; ".join(str(granted.rule) for granted in (*rules.allows, *rules.denies)), "warning"
    )


def _rule_for(tool: str, step: Step) -> str:
    url = step.arguments.get("url") if isinstance(step, ToolStep) else None
    try:
        if isinstance(url, str) and not is_template(origin := "/".join(url.split("/")[:3])):
            return f"{{allow: {tool}, where: {{host: {encode(host_of(origin))}}}}}"
    except Failure:
        pass
    return f"allow: {tool}"
