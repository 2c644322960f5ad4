"""Checks a trigger: its schedule, its target and its templates."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from agentsd.compiler.checks.arguments import check_arguments
from agentsd.compiler.checks.context import CheckContext
from agentsd.compiler.checks.shapes import closed
from agentsd.compiler.checks.slips import slips
from agentsd.compiler.checks.templates import check_expression, check_template
from agentsd.contracts.channels import BUILT_IN, RESERVED
from agentsd.contracts.errors import suggestion
from agentsd.manifests.places import Problem, texts
from agentsd.manifests.trigger import Trigger
from agentsd.templates import is_template

_DELIVERY = closed(body={}, headers={"type": "object"}, query={"type": "object"})
_EVENT = closed(channel={"type": "string"}, data={})
_TICK = closed(scheduled_at={"type": "string"})


def check_trigger(trigger: Trigger, context: CheckContext) -> Iterator[Problem]:
    yield from context.check_name(("agent",), "Agent", trigger.agent)
    yield from _check_schedule(trigger, context)
    if trigger.event and trigger.event.startswith(RESERVED) and trigger.event not in BUILT_IN:
        yield Problem(("event",), f"the platform has no channel '{trigger.event}'", suggestion(trigger.event, BUILT_IN))
    scope = context.scope(event=_DELIVERY if trigger.webhook else _EVENT if trigger.event else _TICK)
    fields = {"with": trigger.inputs} | {key: getattr(trigger, key) for key in ("message", "thread", "user", "key")}
    yield from slips((), fields, scope)
    for place, text in texts({"when": trigger.when} | fields):
        if is_template(text):
            yield from check_template(place, context.analyze(text), scope)
    if isinstance(trigger.when, str):
        yield from check_expression(("when",), context.analyze(trigger.when))
    if trigger.skill is None:
        return
    yield from context.check_name(("skill",), "Skill", trigger.skill)
    if trigger.skill in context.revision.skills:
        tool = f"skill.{trigger.skill}"
        yield from check_arguments((), tool, trigger.inputs, scope, context)
        if trigger.agent in context.revision.agents and not context.catalog.rules(trigger.agent, tool).possible:
            message = f"the agent '{trigger.agent}' may not run the skill '{trigger.skill}'"
            yield Problem(("skill",), message, f"add `{trigger.skill}` to its `skills`")


def _check_schedule(trigger: Trigger, context: CheckContext) -> Iterator[Problem]:
    try:
        ZoneInfo(trigger.timezone)
    except (KeyError, ValueError, OSError):
        hint = context.suggest(trigger.timezone, context.time_zones)
        yield Problem(("timezone",), f"unknown time zone '{trigger.timezone}'", hint)
    try:
        if schedule := trigger.schedule:
            schedule._replace(timezone="UTC").check()
    except ValueError as error:
        yield Problem((schedule.kind if schedule else "cron",), str(error))
