"""What is up and what is down, from the events that report a change."""

import asyncio
import time
from datetime import UTC, datetime
from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import Event, Row
from agentsd.engines.deployments import Deployment
from agentsd.models.embeddings import LOCAL
from agentsd.service.core import Core
from agentsd.store.monitoring import LatestHealth

Part: TypeAlias = Literal["store", "models", "toolsets", "embeddings", "engine"]
State: TypeAlias = Literal["up", "down"]

PARTS: dict[str, Part] = {
    events.STORE_HEALTH: "store",
    events.MODEL_HEALTH: "models",
    events.TOOLSET_HEALTH: "toolsets",
    events.EMBEDDING_HEALTH: "embeddings",
    events.ENGINE_HEALTH: "engine",
}

_POLL = 1.0
_LATELY = 600.0
"""With no server, nothing would report that a thing is back, so only this much of the past counts."""


class Outage(Struct, frozen=True):
    part: Part
    name: str
    reason: str
    since: datetime


class HealthReport(Struct, frozen=True):
    parts: dict[Part, State]
    """A part is down while any of its members is."""
    down: list[Outage]


class Health:
    def __init__(self, core: Core) -> None:
        self._core = core
        self._heard: dict[tuple[str, str], Event] | None = None
        """A server's own record, which lets it answer while the store cannot."""
        self._store_failed_at: datetime | None = None

    async def report(self) -> HealthReport:
        """Whether the store, models, tool servers, embeddings and the engine work, and why any of them does not."""
        core = self._core
        if self._heard is not None:
            down = self._outages(list(self._heard.values()), core.deployments.last)
        elif live := await core.live():
            rows = await core.store.ask(LatestHealth(0 if core.folder.server_lock.held else time.time() - _LATELY))
            down = self._outages([Event.of(row) for row in rows], live)
        else:
            down = []
        failing = {outage.part for outage in down}
        return HealthReport({part: "down" if part in failing else "up" for part in PARTS.values()}, down)

    async def watch(self) -> None:
        """A server's duty: hear of each change, and report the store's, which are committed once it has recovered."""
        store = self._core.store
        if self._heard is None:
            self._heard = {}
            store.observe(self._notice)
        self._notice(await store.ask(LatestHealth(0)))
        while True:
            if failure := store.failure:
                self._store_failed_at = datetime.now(UTC)
                down = self._core.secrets.encode({"name": "store", "state": "down", "reason": str(failure)})
                store.append((time.time(), None, None, None, events.STORE_HEALTH, None, down, None))
                while store.failure:
                    await asyncio.sleep(_POLL)
                self._store_failed_at = None
                self._core.record(
                    events.STORE_HEALTH, {"name": "store", "state": "up", "reason": "it can be written again"}
                )
            await asyncio.sleep(_POLL)

    def _notice(self, rows: list[Row] | None) -> None:
        assert self._heard is not None
        for event in [Event.of(row) for row in rows or () if row[5] in PARTS]:
            key = event.type, event.data["name"]
            self._heard[key] = max(event, self._heard.get(key, event), key=lambda it: it.seq)

    def _outages(self, reports: list[Event], live: Deployment | None) -> list[Outage]:
        """The store is asked directly: what the journal says of it is always over."""
        down = [
            Outage(PARTS[it.type], it.data["name"], it.data["reason"], it.at)
            for it in sorted(reports, key=lambda it: it.seq)
            if it.data["state"] == "down" and it.type != events.STORE_HEALTH and not (live and _is_retired(it, live))
        ]
        if failure := self._core.store.failure:
            down.insert(0, Outage("store", "store", str(failure), self._store_failed_at or datetime.now(UTC)))
        return down


def _is_retired(report: Event, live: Deployment) -> bool:
    """Whether a later revision has done away with it, so that nothing would ever report it up."""
    name, revision = report.data["name"], live.revision
    if live.record.applied_at <= report.at or name.startswith(LOCAL) or report.type == events.ENGINE_HEALTH:
        return False
    if report.type == events.TOOLSET_HEALTH:
        return name not in revision.toolsets
    return all(resource.spec.get("model") != name for resource in revision.resources.values())
