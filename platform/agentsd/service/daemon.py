"""What a server does besides answering requests: recovery, schedules and hot reload."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Container
from contextlib import asynccontextmanager
from functools import partial

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.runs import Hook
from agentsd.contracts.waiting import end_tasks
from agentsd.engines.deployments import Deployment
from agentsd.reconciler.watch import Watcher
from agentsd.service.alerts import keep_alerting
from agentsd.service.drafts import Drafts
from agentsd.service.notifications import keep_listening
from agentsd.service.platform import Platform
from agentsd.service.reloads import Reloads
from agentsd.service.reserve import Reserve
from agentsd.service.retention import keep_tidy
from agentsd.service.telemetry import keep_exporting
from agentsd.service.who import whoami
from agentsd.triggers.dispatcher import Dispatcher
from agentsd.triggers.scheduler import Scheduler
from agentsd.triggers.webhooks import Webhooks

_log = logging.getLogger("agentsd.server")


class Daemon:
    def __init__(self, platform: Platform) -> None:
        core = self._core = platform.core
        self.platform = platform
        firing = platform.triggers.firing
        self.webhooks = Webhooks(core.store, core.deployments, firing, core.secrets)
        self._scheduler = Scheduler(core.store, core.deployments, firing)
        self._dispatcher = Dispatcher(core.store, core.deployments, firing)
        self._started: set[str] = set()
        self.token = core.secrets.get("PLATFORM_TOKEN") or core.folder.token()
        if not self.token.strip():
            raise AgentsdError(f"the API token is empty; delete {core.folder.path / 'token'} to have a new one made")
        core.secrets.hide(self.token)

    @asynccontextmanager
    async def running(self, *, watch: bool = False, auto_approve: bool = False) -> AsyncIterator[None]:
        self._core.shared(Reloads).forget()
        await self._core.live()
        self._core.shared(Drafts)  # it must hear of a reply's start
        await self.webhooks.load()
        await self._core.engine.start()
        self._core.record(events.SERVER_STARTED, {"by": whoami()})
        duties: list[Callable[[], Awaitable[None]]] = [
            self._core.engine.serve,
            self._scheduler.run,
            self._dispatcher.run,
            self._follow_restores,
            self._start_agents,
            self.platform.health.watch,
            self.platform.items.keep_indexed,
            self.platform.distillation.keep_up,
            partial(keep_alerting, self._core),
            partial(keep_exporting, self._core),
            partial(keep_listening, self._core),
            partial(keep_tidy, self._core),
            Reserve(self._core.folder).keep,
        ]
        if watch:
            watcher = Watcher(
                self.platform.revisions.reconciler,
                self._core,
                auto_approve=auto_approve,
                by=whoami(),
                report=self._core.shared(Reloads).report,
            )
            self._core.deployments.on_change.append(watcher.revision_changed)
            duties.append(watcher.watch)
        tasks = [asyncio.create_task(_keep_up(duty)) for duty in duties]
        try:
            yield
        finally:
            await end_tasks(tasks)

    async def stop(self, grace: float) -> None:
        """Run the agents' `on_stop` skills, then let the calls under way end. Both fit in the grace, since
        the requests that wait for a run are cut off after it."""
        deadline = time.monotonic() + grace
        engine, live = self._core.engine, self._core.deployments.last
        hooks = [engine.active[run] for run in self._run_hooks(live, "on_stop") if run in engine.active]
        if hooks:
            await asyncio.wait(hooks, timeout=grace / 2)
        await engine.drain(deadline - time.monotonic())

    def _run_hooks(self, live: Deployment | None, hook: Hook, skipping: Container[str] = ()) -> list[str | None]:
        if live is None:
            return []
        hooked = (name for name, agent in live.revision.agents.resources.items() if hook in agent.spec)
        running = (name for name in hooked if live.identity(name) not in self._core.deployments.stopped)
        return [self._core.engine.run_hook(live, name, hook) for name in running if live.identity(name) not in skipping]

    async def _follow_restores(self) -> None:
        """A restore ends runs with no event for each."""
        restored = asyncio.Event()
        self._core.store.observe(
            lambda rows: restored.set() if any(it[5] == events.RESTORED for it in rows or ()) else None
        )
        while await restored.wait():
            restored.clear()
            await self._core.engine.overlaps.load()

    async def _start_agents(self) -> None:
        """An agent starts with the server, or when a revision brings it."""
        changed = asyncio.Event()
        self._core.deployments.on_change.append(changed.set)
        while True:
            changed.clear()
            if live := await self._core.live():
                self._run_hooks(live, "on_start", self._started)
                self._started = {live.identity(name) for name in live.revision.agents}
            await changed.wait()


async def _keep_up(duty: Callable[[], Awaitable[None]]) -> None:
    """A duty that fails, as when the disk is full, is taken up again."""
    while True:
        try:
            return await duty()
        except Exception as error:
            _log.error("%s; trying again", error, exc_info=not isinstance(error, AgentsdError))
            await asyncio.sleep(1)
