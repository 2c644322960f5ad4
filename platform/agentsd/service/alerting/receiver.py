"""Tells one receiver, in order and at least once. The journal is its queue, and holds its place in that queue."""

import asyncio
import time
from collections import deque
from datetime import UTC, datetime
from itertools import count

from agentsd.contracts import events
from agentsd.contracts.durations import rate
from agentsd.contracts.errors import Failure, StoreError
from agentsd.contracts.values import digest
from agentsd.manifests.alert import Alert
from agentsd.service.alerting.formats import body_of
from agentsd.service.alerting.notices import Notice, Reader
from agentsd.service.alerting.posting import Refusal, post
from agentsd.service.bell import Bell
from agentsd.service.core import Core
from agentsd.store.monitoring import SkipsInARow

_FIRST_PAUSE = 1.0
_LONGEST_PAUSE = 300.0
_LONGEST_RETRY_AFTER = 3600.0
_MARK_EVERY = 3600.0
"""A quiet receiver's place is stored this often, so that retention never removes it and a restart reads little."""


class Receiver:
    def __init__(self, core: Core, name: str, alert: Alert, through: int) -> None:
        self._core = core
        self._name = name
        self.alert = alert
        self.through = through
        """Every event up to here has been dealt with."""
        most, self._period = rate(alert.limit)
        self._sent_at: deque[float] = deque(maxlen=int(most))
        self._marked_at = 0.0

    async def run(self, bell: Bell) -> None:
        self._mark(events.ALERT_SENT, count=0)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_store())
            while True:
                try:
                    await self._follow(bell)
                except StoreError:  # the store has said why
                    await asyncio.sleep(_FIRST_PAUSE)

    async def _watch_store(self) -> None:
        """The one alert that cannot go through the journal."""
        failing = False
        while "health" in self.alert.on:
            failure = self._core.store.failure
            if failure and not failing:
                await asyncio.sleep(self._delay())
                await self._deliver(Notice(occasion="health", at=datetime.now(UTC), text=f"store is down: {failure}"))
            failing = bool(failure)
            await asyncio.sleep(_FIRST_PAUSE)

    async def _follow(self, bell: Bell) -> None:
        reader = Reader(self._core, self.alert, self.through, await self._core.store.ask(SkipsInARow(self.through)))
        async for _ in bell.rings(every=_MARK_EVERY):
            while notice := await reader.next():
                if (delay := self._delay()) > 0:
                    await asyncio.sleep(delay)
                    notice = await reader.summary(notice)
                await self._deliver(notice)
            self.through = reader.through
            if time.time() - self._marked_at >= _MARK_EVERY:
                self._mark(events.ALERT_SENT, count=0)

    def _delay(self) -> float:
        """How long it is until the limit allows another message."""
        return self._sent_at[0] + self._period - time.monotonic() if len(self._sent_at) == self._sent_at.maxlen else 0

    async def _deliver(self, notice: Notice) -> None:
        facts = {"occasion": notice.occasion, "count": sum(notice.counts.values()) or 1}
        for attempt in count():
            refusal = await self._post(notice)
            if refusal is None or refusal.final:
                break
            if not attempt:
                self._mark(events.ALERT_FAILED, **facts, reason=refusal.reason, retrying=True)
            backoff = min(_FIRST_PAUSE * 2 ** min(attempt, 20), _LONGEST_PAUSE)
            await asyncio.sleep(max(backoff, min(refusal.retry_after, _LONGEST_RETRY_AFTER)))
        self._sent_at.append(time.monotonic())
        self.through = notice.seq or self.through
        if refusal:
            self._mark(events.ALERT_FAILED, **facts, reason=refusal.reason, retrying=False)
        else:
            self._mark(events.ALERT_SENT, **facts)

    async def _post(self, notice: Notice) -> Refusal | None:
        core, alert = self._core, self.alert
        try:
            url = core.secrets.get(alert.secret) if alert.secret else alert.url
        except Failure as failure:
            return Refusal(failure.message)
        if not url:
            return Refusal(f"the secret {alert.secret} is not set")
        body = core.secrets.encode(body_of(notice, alert.format, core.root.name, core.project.environment))
        return await post(url.strip(), body, digest([self._name, notice])[:32])

    def _mark(self, event_type: str, **facts: object) -> None:
        self._core.record(event_type, {"receiver": self._name, "through": self.through, **facts})
        self._marked_at = time.time()
