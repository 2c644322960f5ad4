"""What a server does besides answering requests: recovery, schedules and hot reload."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError
from agentsd.reconciler.watch import Watcher
from agentsd.service.platform import Platform
from agentsd.service.who import whoami
from agentsd.triggers.firing import Firing
from agentsd.triggers.scheduler import Scheduler
from agentsd.triggers.webhooks import Webhooks

_log = logging.getLogger("agentsd.server")


class Daemon:
    def __init__(self, platform: Platform) -> None:
        core = self._core = platform.core
        self.platform = platform
        firing = Firing(core.store, core.engine, core.secrets)
        self.webhooks = Webhooks(core.store, core.deployments, firing, core.secrets)
        self._scheduler = Scheduler(core.store, core.deployments, firing, core.engine.active.__contains__)
        self.token = core.secrets.get("PLATFORM_TOKEN") or core.folder.token()
        if not self.token.strip():
            raise AgentsdError(f"the API token is empty; delete {core.folder.path / 'token'} to have a new one made")
        core.secrets.hide(self.token)

    @asynccontextmanager
    async def running(self, *, watch: bool = False, auto_approve: bool = False) -> AsyncIterator[None]:
        await self._core.live()
        await self.webhooks.load()
        self._record(events.SERVER_STARTED, {"by": whoami()})
        duties = [self._core.engine.serve, self._scheduler.run]
        if watch:
            watcher = Watcher(
                self.platform.revisions.reconciler,
                self._core,
                auto_approve=auto_approve,
                by=whoami(),
                report=lambda reload: self._record(events.RELOAD_CHANGED, reload),
            )
            self._core.deployments.on_change.append(watcher.revision_changed)
            duties.append(watcher.watch)
        tasks = [asyncio.create_task(_keep_up(duty)) for duty in duties]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    def _record(self, event_type: str, data: object) -> None:
        self._core.store.append(
            (time.time(), None, None, None, event_type, None, self._core.secrets.encode(data), None)
        )
        self._core.store.flush()


async def _keep_up(duty: Callable[[], Awaitable[None]]) -> None:
    """A duty that fails, as when the disk is full, is taken up again."""
    while True:
        try:
            await duty()
        except Exception as error:
            _log.error("%s; trying again", error, exc_info=not isinstance(error, AgentsdError))
            await asyncio.sleep(1)
