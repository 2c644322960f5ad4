"""Finds grants that nothing uses, and the ways from outside input to a write that nobody approves."""

from collections.abc import Iterable, Iterator
from datetime import datetime

from msgspec import Struct

from agentsd.compiler.catalog import Catalog, is_intrinsic
from agentsd.compiler.reach import Reach
from agentsd.contracts.events import instant
from agentsd.engines.deployments import Deployment
from agentsd.policy.arguments import Shape
from agentsd.policy.comparison import needs_approval

_OWN_AFFAIRS = ("memory.", "todo.", "scratch.", "kg.", "event.", "schedule.")
"""These change nothing outside the platform. An event is followed to the agents that it starts."""


class UnusedRule(Struct, frozen=True):
    agent: str
    rule: str
    origin: str
    last_used: datetime | None


class Exposure(Struct, frozen=True):
    """Text from `source` can reach `tool`, which changes things, with no approval on the way."""

    source: str
    agent: str
    tool: str
    path: list[str]


class Audit(Struct, frozen=True):
    revision: int
    unused: list[UnusedRule]
    exposures: list[Exposure]


def unused_rules(live: Deployment, uses: Iterable[tuple[str, str, float]], since: float) -> Iterator[UnusedRule]:
    last = {(identity, rule): at for identity, rule, at in uses}
    for agent in live.revision.agents:
        for rule, origin in live.revision.policy(agent).rules:
            at = last.get((live.identity(agent), str(rule)))
            if rule.allow and origin != "skills" and (at is None or at < since):
                yield UnusedRule(agent, str(rule), origin, instant(at) if at else None)


def exposures(catalog: Catalog) -> Iterator[Exposure]:
    reach = Reach(catalog)
    for trigger in catalog.revision.triggers.values():
        if not (trigger.webhook or trigger.event):
            continue
        tools: Iterable[str] = reach.granted(trigger.agent)
        start = [trigger.agent]
        if trigger.skill:
            start.append(f"skill.{trigger.skill}")
            unapproved = _unapproved(catalog, trigger.agent, start[-1])
            tools = sorted(reach.through_skill(trigger.agent, trigger.skill)[0]) if unapproved else ()
        yield from _writes(reach, trigger.source, list(tools), start)
    for agent in catalog.revision.agents:
        # What a called agent fetches comes back in its reply.
        for reader, calls in {agent: (), **reach.callees(agent, reach.granted(agent))}.items():
            fetchers = [
                it
                for it in reach.granted(reader)
                if (Shape(catalog[it]).urls or it.startswith("web.")) and not reach.forbids(agent, it)
            ]
            if fetchers:
                source = f"pages from {', '.join(fetchers)}" + (f", through {calls[-1]}" if calls else "")
                yield from _writes(reach, source, reach.granted(agent), [agent])
                break


def _writes(reach: Reach, source: str, tools: list[str], start: list[str]) -> Iterator[Exposure]:
    catalog, root = reach.catalog, start[0]
    callees = reach.callees(root, tools, lambda agent, tool: _unapproved(catalog, agent, tool))
    for agent, calls in {root: (), **callees}.items():
        for tool in reach.granted(agent) if calls else tools:
            changes_things = (
                catalog[tool].effect != "read" and not is_intrinsic(tool) and not tool.startswith(_OWN_AFFAIRS)
            )
            if changes_things and _unapproved(catalog, agent, tool) and not reach.forbids(root, tool):
                yield Exposure(source, root, tool, [*start, *calls, tool])


def _unapproved(catalog: Catalog, agent: str, tool: str) -> bool:
    rules = catalog.rules(agent, tool)
    return any(not needs_approval(granted.rule, rules) for granted in rules.allows)
