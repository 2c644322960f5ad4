"""Keeps a task for each receiver of alerts that platform.yaml names, as that file changes."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.contracts.disk import stamp_of
from agentsd.contracts.errors import AgentsdError, Failure
from agentsd.contracts.values import digest
from agentsd.manifests.alert import Alert
from agentsd.manifests.files import SETTINGS_FILE
from agentsd.reconciler.project import Project
from agentsd.service.alerting.notices import WATCHED
from agentsd.service.bell import Bell
from agentsd.service.core import Core
from agentsd.store.monitoring import AlertCursors, LastStart

if TYPE_CHECKING:
    from agentsd.service.alerting.receiver import Receiver

_log = logging.getLogger("agentsd.alerts")

_POLL = 1.0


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
        """An edit counts once the file has been still for a moment, since a save may pass through an empty file.

        A new receiver hears of what follows the edit that added it, or the server's start.
        """
        settings = self._core.root / SETTINGS_FILE
        loaded = previous = stamp_of(settings)
        await self._load(since)
        while True:
            await asyncio.sleep(_POLL)
            if (stamp := stamp_of(settings)) == loaded:
                since = max(since, self._bell.seq)
            elif stamp == previous:
                loaded = stamp
                await self._load(since)
            previous = stamp

    async def _load(self, since: int) -> None:
        project = self._core.project
        try:
            settings = await asyncio.to_thread(lambda: Project(project.root, project.environment).settings)
        except AgentsdError:  # its message may quote a URL
            _log.error("alerts stay as they were, because %s has errors; see `platform validate`", SETTINGS_FILE)
            return
        wanted = _named(
            it for it in settings.alerts if project.environment in (it.environments or [project.environment])
        )
        for name, (receiver, task) in list(self._running.items()):
            if wanted.get(name) != receiver.alert:
                task.cancel()
                self._cursors[name] = self._running.pop(name)[0].through
        for name in self._cursors.keys() - wanted.keys():
            _log.warning("alerts no longer go to %s, which is not in %s now", name, SETTINGS_FILE)
            del self._cursors[name]
            self._core.record(events.ALERT_SENT, {"receiver": name, "through": None, "count": 0})
        for name in wanted.keys() - self._running.keys():
            self._start(name, wanted[name], self._cursors.get(name, since))

    def _start(self, name: str, alert: Alert, through: int) -> None:
        from agentsd.service.alerting.receiver import Receiver

        if alert.secret:
            with suppress(Failure):  # the first alert will say so
                self._core.secrets.get(alert.secret)  # from now on it is masked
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
