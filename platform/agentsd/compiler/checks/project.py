"""Runs every check on every manifest."""

from collections.abc import Iterator, Mapping

from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.checks.grants import check_rule, ungranted_steps
from agentsd.compiler.checks.models import check_default_model, check_model
from agentsd.compiler.checks.shapes import types_of
from agentsd.compiler.checks.skills import check_skill, endless_recursion
from agentsd.compiler.checks.slips import slips
from agentsd.compiler.checks.templates import RUN, check_template
from agentsd.compiler.checks.triggers import check_trigger
from agentsd.compiler.revision import resource_key
from agentsd.manifests.agent import Agent
from agentsd.manifests.fields import Manifest
from agentsd.manifests.grant import Grant, Rule
from agentsd.manifests.knowledge import Knowledge
from agentsd.manifests.model import Model
from agentsd.manifests.places import Problem
from agentsd.manifests.recall import RecallSettings
from agentsd.manifests.skill import Skill
from agentsd.manifests.toolset import Toolset
from agentsd.manifests.trigger import Trigger
from agentsd.templates import is_template


def check_project(manifests: Mapping[str, Manifest], context: CheckContext) -> Iterator[tuple[str, Problem]]:
    """Each problem, with the key of the manifest in which it is to be mended."""
    renamed: dict[str, str] = {}
    for key, manifest in manifests.items():
        yield from ((key, problem) for problem in _check(manifest, context))
        if isinstance(manifest, (Agent, Trigger)) and manifest.renamed_from:
            former = resource_key(manifest.kind, manifest.renamed_from)
            if former in context.declared:
                yield key, Problem(("renamed_from",), f"'{manifest.renamed_from}' is still defined")
            elif (heir := renamed.setdefault(former, manifest.name)) != manifest.name:
                yield key, Problem(("renamed_from",), f"'{heir}' was also renamed from '{manifest.renamed_from}'")
        if isinstance(manifest, Agent) and key in context.revision.resources:
            yield from ungranted_steps(manifest, context)
    yield from ((resource_key("Skill", skill), problem) for skill, problem in endless_recursion(context))


def _check(manifest: Manifest, context: CheckContext) -> Iterator[Problem]:
    match manifest:
        case Agent():
            yield from _check_agent(manifest, context)
        case Skill():
            yield from check_skill(manifest, context)
        case Trigger():
            yield from check_trigger(manifest, context)
        case Grant():
            for index, rule in enumerate(manifest.rules):
                yield from check_rule(("rules", index), rule, context)
        case Knowledge():
            yield from _check_recall(manifest.recall, context)
        case Model():
            yield from check_model(manifest, context)
        case Toolset() if manifest.name in context.catalog.reserved:
            yield Problem(("name",), f"'{manifest.name}' is the name of built-in tools", "choose another")
        case Toolset() if manifest.http:
            from agentsd.compiler.checks.http_tools import check_http

            yield from check_http(manifest.http, context)


def _check_agent(agent: Agent, context: CheckContext) -> Iterator[Problem]:
    yield from context.check_model(("model",), agent.model)
    yield from check_default_model(agent, context)
    if agent.memory:
        yield from context.check_model(("memory", "model"), agent.memory.model)
    yield from _check_recall(agent.recall, context)
    scope = context.scope(run=RUN)
    yield from slips((), {"instructions": agent.instructions}, scope)
    if is_template(agent.instructions):
        yield from check_template(("instructions",), context.analyze(agent.instructions), scope)
    for index, skill in enumerate(agent.skills):
        yield from context.check_name(("skills", index), "Skill", skill)
    for hook, skill in agent.hooks.items():
        yield from context.check_name((hook,), "Skill", skill)
        given = ("run", "error", "skill") if hook == "on_failure" else ()
        for name, schema in context.revision.skills[skill].inputs.items() if skill in context.revision.skills else ():
            if name not in given and "default" not in schema:
                hint = "give it a default" + (f"; it is given only {', '.join(given)}" if given else "")
                yield Problem(
                    (hook,), f"the skill '{skill}' needs the input '{name}', which `{hook}` cannot give", hint
                )
            elif name in given and "string" not in (types_of(schema) or {"string"}):
                yield Problem((hook,), f"the input '{name}' of the skill '{skill}' must take text")
    for index, entry in enumerate(agent.grants):
        if isinstance(entry, Rule):
            yield from check_rule(("grants", index), entry, context)
        elif "." in entry:
            yield Problem(("grants", index), f"unknown grant '{entry}'", f"to allow a tool, write `- allow: {entry}`")
        else:
            yield from context.check_name(("grants", index), "Grant", entry)


def _check_recall(recall: RecallSettings, context: CheckContext) -> Iterator[Problem]:
    for key, name in recall:
        yield from context.check_model(("recall", key), name or None)
