"""Starts the run that a trigger asks for, as its overlap policy allows, and records what became of each event."""

import logging
import time
from collections.abc import Callable
from typing import Literal, TypeAlias

from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.channels import MAX_HOPS
from agentsd.contracts.errors import AgentsdError, Conflict, Overloaded
from agentsd.contracts.runs import Heritage, Overlap
from agentsd.contracts.values import JsonObject, digest, encode, well_formed
from agentsd.engines.embedded import EmbeddedEngine
from agentsd.engines.intake import MAX_LABEL_LENGTH, check_request
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.triggers.starters import Starter, Starters

_log = logging.getLogger("agentsd.triggers")

MAX_IN_LINE = 1000
"""The most runs that may be unfinished for one trigger and key, under `overlap: queue`."""
EVENT_OF = {"started": events.TRIGGER_FIRED, "skipped": events.TRIGGER_SKIPPED, "failed": events.TRIGGER_FAILED}
_UNBOUND = Heritage()

Cause: TypeAlias = Literal["when", "greeting", "paused", "missed", "stopped", "overlap", "backlog"]


class Outcome(Struct, frozen=True, omit_defaults=True):
    status: Literal["started", "skipped", "failed", "duplicate"]
    run: str | None = None
    reason: str | None = None
    cause: Cause | None = None
    """Why it was skipped."""


def skipped(cause: Cause, reason: str) -> Outcome:
    return Outcome("skipped", None, reason, cause)


PAUSED = skipped("paused", "the trigger is paused")


class Firing:
    """Nothing here awaits, so a run's first event and its trigger's record always share a commit."""

    def __init__(
        self, store: Store, engine: EmbeddedEngine, secrets: Secrets, check_backlog: Callable[[], None]
    ) -> None:
        self._store = store
        self._engine = engine
        self._secrets = secrets
        self.check_backlog = check_backlog
        self.starters = Starters()

    def fire(
        self,
        starter: Starter,
        event: JsonObject,
        facts: JsonObject,
        heritage: Heritage = _UNBOUND,
        *,
        overlap: Overlap | None = None,
        refusable: bool = False,
    ) -> Outcome:
        """With no room for the run, an event that is `refusable` raises Overloaded, and leaves no record."""
        try:
            outcome = self._start(starter, event, heritage, overlap or starter.overlap, facts)
        except Overloaded as error:
            if refusable:
                raise
            outcome = skipped("backlog", str(error))
        except AgentsdError as error:
            outcome = Outcome("failed", reason=self._secrets.mask(str(error)))
            if "by" not in facts:  # whoever fired it by hand gets the reason as the answer
                _log.error("the trigger %s started no run: %s", starter.name, outcome.reason)
        return self.record(starter, outcome, event, facts, heritage)

    def record(
        self, starter: Starter, outcome: Outcome, event: JsonObject, facts: JsonObject, heritage: Heritage = _UNBOUND
    ) -> Outcome:
        data = {"trigger": starter.name, **facts}
        if outcome.reason:
            data |= {"reason": outcome.reason, "cause": outcome.cause}
        if heritage != _UNBOUND:  # a replay must be bound alike
            data = {"user": heritage.user, "heritage": heritage} | data
        where = outcome.run, starter.agent, EVENT_OF[outcome.status], starter.identity
        self._store.append((time.time(), None, *where, encode(data), self._secrets.encode(event)))
        self._store.flush()
        return outcome

    def _start(
        self, starter: Starter, event: JsonObject, heritage: Heritage, overlap: Overlap, facts: JsonObject
    ) -> Outcome:
        start = starter.prepare(event, heritage)
        if start is None:
            return skipped("when", "`when` is false")
        if heritage.hops > MAX_HOPS:
            raise Conflict(f"{MAX_HOPS} events in a row have each led to the next, which looks like a loop")
        origin, overlaps = start.origin, self._engine.overlaps
        if origin.user:  # so that forgetting the user finds this record, whatever comes of it
            facts["user"] = well_formed(origin.user)[:MAX_LABEL_LENGTH]
        check_request(starter.deployment, origin, start.task)
        if overlap != "allow":
            key = f"{starter.identity} {digest(start.key)[:32]}"
            if overlap == "skip" and (ahead := overlaps.first(key)):
                return skipped("overlap", f"the run {ahead} has not ended")
            if overlaps.length(key) >= MAX_IN_LINE:
                raise Overloaded(f"{MAX_IN_LINE:,} runs of the trigger '{starter.name}' are in line already")
            origin = replace(origin, key=key, replaces=overlap == "replace")
        if "by" in facts:
            origin = replace(origin, by=facts["by"])
        self.check_backlog()
        return Outcome("started", self._engine.submit(starter.deployment, origin, start.task))
