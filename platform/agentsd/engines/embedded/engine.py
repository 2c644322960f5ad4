"""Starts runs, takes over those that nobody is executing, and lets go of them in good order."""

import asyncio
import logging
import time
from collections.abc import Coroutine
from contextlib import nullcontext, suppress
from typing import Any

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ENDED, Origin, Run, Task
from agentsd.engines.deployments import Deployment
from agentsd.engines.embedded.branches import leave_forks
from agentsd.engines.embedded.execution import Execution, queue
from agentsd.engines.embedded.history import histories
from agentsd.engines.embedded.lanes import Lanes
from agentsd.engines.embedded.run import Services
from agentsd.store.runs import Claim
from agentsd.store.timeline import RunEvents

_log = logging.getLogger("agentsd.engine")

_STEERING = (events.WAIT_ANSWERED, events.RUN_CANCELLING)
_WORK_MAY_BE_DUE = frozenset({events.WAIT_ANSWERED, events.RUN_WAITING, events.RUN_RELEASED, events.RUN_REOPENED})
_NOTABLE = _WORK_MAY_BE_DUE | {events.RUN_CANCELLING, events.RUN_QUEUED}
_LONGEST_NAP = 5.0


class EmbeddedEngine:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._store = services.store
        self._executions: dict[str, Execution] = {}
        self._early: dict[str, list[Row]] = {}
        self._lanes = Lanes()
        self._poke = asyncio.Event()
        self._chores: set[asyncio.Task[None]] = set()
        self.active: dict[str, asyncio.Task[Run | None]] = {}
        """The runs in this process. Each task gives its run, once that is on disk, if it has ended."""
        self._store.observe(self._notice)

    @property
    def draining(self) -> bool:
        return self._services.traffic.closed

    def submit(self, deployment: Deployment, origin: Origin, task: Task) -> str:
        """Queue a run, to be executed here unless there is a server elsewhere. It is not on disk yet."""
        here = not self._store.served_elsewhere and not self.draining
        origin = replace(origin, owner=self._store.folder.owner if here else None)
        history = queue(self._services, deployment.identity(origin.agent), origin, task)
        if here:
            execution = self._executions[history.id] = Execution(history.id, self._services)
            execution.histories[history.id] = history
            self.active[history.id] = asyncio.create_task(self._execute(execution, deployment))
        else:
            self._store.flush()
        return history.id

    async def take_over(self, root: str | None = None) -> float | None:
        """Execute the runs that have work to do and no owner, or just one. Returns when the next wait ends."""
        if self.draining:
            return None
        claimed = await self._store.ask(Claim(self._store.folder.owner, root))
        for run_id in claimed.roots:
            execution = self._executions[run_id] = Execution(run_id, self._services)
            self._early[run_id] = []
            self.active[run_id] = asyncio.create_task(self._execute(execution, None))
        return claimed.next_due

    async def serve(self) -> None:
        """Keep taking over whatever is due."""
        while True:
            self._poke.clear()
            began, due = time.monotonic(), None
            with suppress(StoreError):
                due = await self.take_over()
            await asyncio.sleep(min(time.monotonic() - began, 1))  # leave most of the writer's time to runs
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_LONGEST_NAP, (due or float("inf")) - time.time())):
                    await self._poke.wait()

    async def drain(self, grace: float) -> None:
        """Start no more calls, give those under way time to end, and leave the runs for another process."""
        traffic, until = self._services.traffic, time.monotonic() + grace
        traffic.closed = True
        try:
            while self.active and time.monotonic() < until:
                await asyncio.sleep(0.01)
                if not traffic.calls:
                    break
        finally:
            for execution in self._executions.values():
                execution.stop(events.RUN_RELEASED)
            for chore in self._chores:
                chore.cancel()
            if self.active:
                await asyncio.wait(self.active.values(), timeout=_LONGEST_NAP)

    async def _execute(self, execution: Execution, deployment: Deployment | None) -> Run | None:
        leave_forks()
        try:
            deployment = deployment or await self._load(execution)
            history = execution.histories[execution.root]
            origin = history.origin
            turn = nullcontext() if origin.thread is None else self._lanes.turn((history.identity, origin.thread))
            await execution.run(deployment, turn)
            await self._store.committed()
        finally:
            if self._executions.get(execution.root) is execution:
                del self._executions[execution.root], self.active[execution.root]
        if history.status not in ENDED:
            return None
        status, standing = history.status, history.standing
        return Run.of(
            history.id, history.id, origin, status, standing, history.output, history.created_at, execution.changed_at
        )

    async def _load(self, execution: Execution) -> Deployment:
        while True:
            try:
                rows = await self._store.ask(RunEvents(execution.root))
                loaded = histories(rows)
                deployment = await self._services.deployments.numbered(loaded[execution.root].origin.revision)
                break
            except StoreError as error:
                _log.error("the run %s cannot be loaded yet: %s", execution.root, error)
                await asyncio.sleep(1)
        execution.histories, execution.steered_to = loaded, rows[-1][0]
        for row in self._early.pop(execution.root):
            execution.steer(row)
        return deployment

    def _notice(self, rows: list[Row] | None) -> None:
        if rows is None:
            self._poke.set()
            if not self._store.server:  # a server holds the store, and misses nothing
                for execution in self._executions.values():
                    self._in_background(self._catch_up(execution))
            return
        for row in rows:
            if row[5] in _NOTABLE:
                self._react(row)

    def _react(self, row: Row) -> None:
        root, event_type = row[2] or "", row[5]
        if event_type in _STEERING and root in self._executions:
            if root in self._early:
                self._early[root].append(row)
            else:
                self._executions[root].steer(row)
        if event_type in _WORK_MAY_BE_DUE or (event_type == events.RUN_QUEUED and root not in self._executions):
            self._poke.set()

    async def _catch_up(self, execution: Execution) -> None:
        with suppress(StoreError):
            self._notice(await self._store.ask(RunEvents(execution.root, execution.steered_to, _STEERING)))

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
