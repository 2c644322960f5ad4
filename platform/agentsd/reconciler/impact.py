"""What applying a revision would mean for runs, schedules, routes, secrets, memory and cost."""

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.reach import Reach
from agentsd.compiler.revision import Revision
from agentsd.contracts import events
from agentsd.contracts.errors import Failure
from agentsd.contracts.events import Event, instant
from agentsd.contracts.money import dollars
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.engines.hosting import HOST
from agentsd.manifests.schedule import Schedule
from agentsd.manifests.trigger import Trigger
from agentsd.reconciler.changes import Change
from agentsd.store.memory import CountMemory, Holding
from agentsd.store.runs import CountUnfinished
from agentsd.store.store import Store
from agentsd.store.timeline import Timeline
from agentsd.store.waits import ListWaits

REPLAYED_CALLS = 200


class NextTicks(Struct, frozen=True):
    trigger: str
    timezone: str
    next: list[datetime]
    note: str | None


class DailyCost(Struct, frozen=True):
    """The most that an agent's triggers can spend on models in a day."""

    agent: str
    usd: float
    basis: str


class PendingCall(Struct, frozen=True):
    run: str
    agent: str
    tool: str
    denied: bool
    """Whether the new grants deny it, even if it is approved."""


class Replay(Struct, frozen=True):
    """The latest calls, tried against the new grants of the agents that made them."""

    calls: int
    denied: int
    denied_by_tool: dict[str, int]


class Impact(Struct, frozen=True, kw_only=True):
    schedules: list[NextTicks] = []
    routes_added: list[str] = []
    routes_removed: list[str] = []
    daily_cost: list[DailyCost] = []
    missing_secrets: dict[str, list[str]] = {}
    runs_on_old_revisions: int = 0
    waiting_approvals: list[PendingCall] = []
    orphaned_memory: list[Holding] = []
    replay: Replay | None = None


def static_impact(before: Revision, catalog: Catalog, changes: list[Change]) -> Impact:
    """What follows from the two revisions alone."""
    after = catalog.revision
    touched = [after.triggers[it.name] for it in changes if it.kind == "Trigger" and it.action != "delete"]
    old_routes, new_routes = _routes(before), _routes(after)
    agents = {trigger.agent for trigger in touched} | {change.name for change in changes if change.kind == "Agent"}
    skills = {change.name for change in changes if change.kind == "Skill"}
    agents |= {it.spec["agent"] for it in after.triggers.resources.values() if it.spec.get("skill") in skills}
    return Impact(
        schedules=[_next_ticks(it.name, it.schedule) for it in touched if it.schedule],
        routes_added=sorted(new_routes - old_routes),
        routes_removed=sorted(old_routes - new_routes),
        daily_cost=list(_daily_costs(catalog, agents)),
    )


def _routes(revision: Revision) -> set[str]:
    return {f"POST /hooks/{name}" for name, it in revision.triggers.resources.items() if "webhook" in it.spec}


def _next_ticks(trigger: str, schedule: Schedule) -> NextTicks:
    ticks = islice(schedule.upcoming(time.time()), 3)
    return NextTicks(trigger, schedule.timezone, list(map(instant, ticks)), schedule.note)


def _daily_costs(catalog: Catalog, agents: set[str]) -> Iterator[DailyCost]:
    revision, reach = catalog.revision, Reach(catalog)
    spending: dict[str, list[Trigger]] = {}
    for name, resource in revision.triggers.resources.items():
        if resource.spec["agent"] in agents:
            trigger = revision.triggers[name]
            skills = filter(None, (trigger.skill, revision.agents[trigger.agent].on_failure))
            if trigger.skill is None or any(reach.through_skill(trigger.agent, skill)[1] for skill in skills):
                spending.setdefault(trigger.agent, []).append(trigger)
    for name, triggers in sorted(spending.items()):
        agent, ticks = revision.agents[name], sum(it.schedule.ticks_in_a_day for it in triggers if it.schedule)
        each, daily = (agent.budget.usd or 0.0) * (2 if agent.on_failure else 1), agent.daily_budget.usd or 0.0
        if any(not trigger.schedule for trigger in triggers) or ticks * each > daily:
            yield DailyCost(name, daily, f"its daily budget, at up to {dollars(each)} a run")
        else:
            runs = f"{ticks:,} scheduled {'run' if ticks == 1 else 'runs'}"
            yield DailyCost(name, ticks * each, f"{runs} at {dollars(each)}")


async def live_impact(
    impact: Impact, store: Store, live: Deployment, catalog: Catalog, identities: dict[str, str], *, narrows: bool
) -> Impact:
    """Adds what follows from the state. `identities` are those of the new revision."""
    agents = catalog.revision.agents
    names = {identities[f"Agent/{name}"]: name for name in agents}

    def denied(identity: str, tool: str, arguments: JsonObject) -> bool:
        if identity == HOST:  # no revision changes its grants
            return False
        with suppress(Failure):
            return not (tool in catalog and catalog.rules(names.get(identity, ""), tool).decide(arguments).allowed)
        return True

    unfinished = await store.ask(CountUnfinished())
    waits = await store.ask(ListWaits()) if unfinished else []
    leaving = {live.identity(name) for name in live.revision.agents} - names.keys()
    holdings = await store.ask(CountMemory()) if leaving else []
    replay = None
    if narrows:
        rows = await store.ask(Timeline(REPLAYED_CALLS, types=(events.TOOL_STARTED, events.TOOL_ADMITTED)))
        calls = [(event.agent or "", event.data["tool"], event.payload or {}) for event in map(Event.of, rows)]
        refused = Counter(f"{live.name(agent)}: {tool}" for agent, tool, given in calls if denied(agent, tool, given))
        replay = Replay(len(calls), refused.total(), dict(refused)) if calls else None
    return replace(
        impact,
        runs_on_old_revisions=sum(group.count for group in unfinished),
        waiting_approvals=[
            PendingCall(it.root, live.name(it.agent), it.tool, denied(it.agent, it.tool, it.arguments))
            for it in waits
            if it.kind == "approval" and it.tool and not it.answer
        ],
        orphaned_memory=[replace(it, agent=live.name(it.agent)) for it in holdings if it.agent in leaving],
        replay=replay,
    )
