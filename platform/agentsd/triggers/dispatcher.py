"""Offers each event to the triggers that listened when it was sent, once, and in order.

The journal is the queue. How far it has been read commits together with the runs that this starts.
"""

import asyncio
import time
from collections.abc import Mapping

from agentsd.contracts import events
from agentsd.contracts.channels import BUILT_IN
from agentsd.contracts.errors import Overloaded
from agentsd.contracts.events import Row
from agentsd.contracts.runs import Origin
from agentsd.contracts.values import decode, encode
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.store.channels import Cursor, EventsAfter, ReadCursor
from agentsd.store.monitoring import Beginnings
from agentsd.store.store import Store
from agentsd.triggers.firing import PAUSED, Firing
from agentsd.triggers.news import news_of

_AT_ONCE = 200
_ROOM_PAUSE = 0.1


class _Audience:
    """The identities of a revision's triggers by channel, and the types of event that they need."""

    def __init__(self, deployment: Deployment | None) -> None:
        self.revision = deployment.number if deployment else 0
        self.listeners: dict[str, list[str]] = {}
        for name, trigger in deployment.revision.triggers.resources.items() if deployment else ():
            if deployment and (channel := trigger.spec.get("event")):
                self.listeners.setdefault(channel, []).append(deployment.identity(name, "Trigger"))
        self.types = frozenset(
            {events.EMITTED, *(it for channel in self.listeners for it in BUILT_IN.get(channel, ()))}
        )
        """An event that was sent is read even with no listener, since retention keeps it until then."""


class Dispatcher:
    def __init__(self, store: Store, deployments: Deployments, firing: Firing) -> None:
        self._store = store
        self._deployments = deployments
        self._firing = firing
        self._through: int | None = None
        self._then = self._now = _Audience(None)
        self._news = asyncio.Event()
        store.observe(self._notice)

    async def run(self) -> None:
        while True:
            self._news.clear()
            if not await self._dispatch():
                await self._news.wait()

    def _notice(self, rows: list[Row] | None) -> None:
        types = self._then.types
        if rows is None or any(row[5] in types or row[5] == events.REVISION_APPLIED for row in rows):
            self._news.set()

    async def _dispatch(self) -> bool:
        """Deal with the next events. False if there were none."""
        if self._through is None:
            cursor = await self._store.ask(ReadCursor())
            self._then, self._through = await self._audience(cursor.revision), cursor.through
        batch = await self._store.ask(EventsAfter(self._through, tuple(self._then.types), _AT_ONCE))
        if not batch.rows:
            self._through = batch.through
            return False

        roots = sorted({row[2] for row in batch.rows if row[2] and row[5] != events.EMITTED})
        begun = await self._store.ask(Beginnings(roots)) if roots else {}
        origins = {run_id: it.origin for run_id, it in begun.items()}
        last, following = batch.rows[-1], self._then
        if last[5] == events.REVISION_APPLIED:
            following = await self._audience(decode(last[7] or "")["number"])
        live = await self._deployments.current()
        if self._now.revision != live.number:
            self._now = _Audience(live)

        before = self._through
        for row in batch.rows:  # nothing is awaited from here to the cursor's record
            if not self._has_room():
                break
            self._then = following if row is last else self._then
            self._offer(live, row, origins)
            self._through = batch.through if row is last else row[0]
        if self._through != before:
            reached = encode(Cursor(self._through, self._then.revision))
            self._store.append((time.time(), None, None, None, events.DISPATCHED, None, reached, None))
            await self._store.committed()
        if self._through != batch.through:
            while not self._has_room():
                await asyncio.sleep(_ROOM_PAUSE)
        return True

    async def _audience(self, revision: int) -> _Audience:
        return _Audience(await self._deployments.numbered(revision) if revision else None)

    def _has_room(self) -> bool:
        try:
            self._firing.check_backlog()
        except Overloaded:
            return False
        return True

    def _offer(self, live: Deployment, row: Row, origins: Mapping[str, Origin]) -> None:
        news = news_of(row, origins.get(row[2] or ""), live)
        if news is None:
            return
        event, still = {"channel": news.channel, "data": news.data}, self._now.listeners.get(news.channel, ())
        for identity in self._then.listeners.get(news.channel, ()):
            if identity not in still or (heritage := news.heritage_for(identity)) is None:
                continue
            starter = self._firing.starters.of(live, live.name(identity, "Trigger"))
            facts = {"channel": news.channel, "event": row[0]}
            if identity in self._deployments.paused:
                self._firing.record(starter, PAUSED, event, facts, heritage)
            else:
                self._firing.fire(starter, event, facts, heritage)
