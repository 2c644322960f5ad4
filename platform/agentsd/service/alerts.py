"""Keeps a task for each receiver of alerts that the live revision names."""

import asyncio
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.contracts.values import digest
from agentsd.manifests.alert import Alert
from agentsd.service.alerting.notices import WATCHED
from agentsd.service.bell import Bell
from agentsd.service.core import Core
from agentsd.store.monitoring import AlertCursors, LastStart

if TYPE_CHECKING:
    from agentsd.service.alerting.receiver import Receiver

_log = logging.getLogger("agentsd.alerts")


async def keep_alerting(core: Core) -> None:
    """A server's duty."""
    cursors, since = await core.store.ask(AlertCursors()), await core.store.ask(LastStart())
    async with asyncio.TaskGroup() as tasks:
        await _Receivers(core, tasks, cursors).keep_current(since)


class _Receivers:
    def __init__(self, core: Core, tasks: asyncio.TaskGroup, cursors: dict[str, int]) -> None:
        self._core = core
        self._tasks = tasks
        self._cursors = cursors
        self._bell = Bell(core.store, WATCHED)
        self._running: dict[str, tuple[Receiver, asyncio.Task[None]]] = {}

    async def keep_current(self, since: int) -> None:
        """A new receiver hears of what follows the apply that added it, or the server's start."""
        changed = asyncio.Event()
        self._core.deployments.on_change.append(changed.set)
        try:
            while True:
                changed.clear()
                await self._load(since)
                await changed.wait()
                since = max(since, self._bell.seq)
        finally:
            self._core.deployments.on_change.remove(changed.set)

    async def _load(self, since: int) -> None:
        live = await self._core.live()
        wanted = _named(map(Alert.model_validate, live.revision.alerts if live else ()))
        for name, (receiver, task) in list(self._running.items()):
            if wanted.get(name) != receiver.alert:
                task.cancel()
                self._cursors[name] = self._running.pop(name)[0].through
        for name in self._cursors.keys() - wanted.keys():
            _log.warning("alerts no longer go to %s, which the applied revision does not name", name)
            del self._cursors[name]
            self._core.record(events.ALERT_SENT, {"receiver": name, "through": None, "count": 0})
        for name in wanted.keys() - self._running.keys():
            self._start(name, wanted[name], self._cursors.get(name, since))

    def _start(self, name: str, alert: Alert, through: int) -> None:
        from agentsd.service.alerting.receiver import Receiver

        live = self._core.deployments.last
        for agent in alert.agents:
            if live and agent not in live.revision.agents:
                _log.warning("the alerts for %s name the agent '%s', which is not applied", name, agent)
        receiver = Receiver(self._core, name, alert, through)
        self._running[name] = receiver, self._tasks.create_task(receiver.run(self._bell))


def _named(alerts: Iterable[Alert]) -> dict[str, Alert]:
    """A receiver's place is kept under its name, so by default that is made from the address, which seldom changes."""
    named: dict[str, Alert] = {}
    for alert in alerts:
        name = alert.name or alert.secret or f"url-{digest(alert.url)[:8]}"
        while name in named:
            name += "+"
        named[name] = alert
    return named
