"""A worker's side: executes the runs that Temporal brings, with the journal on the server."""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError, NotFound, StoreError
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ANY_WORKER
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.engines.embedded import EmbeddedEngine
from agentsd.engines.temporal.borrowed import Borrowed
from agentsd.engines.temporal.workflow import Ticket
from agentsd.store.workers import TakeRun
from agentsd.supplies import Supplies

_log = logging.getLogger("agentsd.worker")

BUSY = "busy"


class WorkerEngine(EmbeddedEngine):
    def __init__(self, supplies: Supplies, deployments: Deployments, labels: Iterable[str]) -> None:
        super().__init__(supplies, deployments, frozenset((ANY_WORKER, *labels)))
        self._tickets: dict[tuple[str, int], asyncio.Task[str]] = {}
        self._stops = 0
        self._cancellations = 0
        self._recent: Deployment | None = None
        """Keeps the last ticket's revision loaded."""

    def attend(self, ticket: Ticket) -> asyncio.Task[str]:
        """Gives the run's status, or `BUSY` if another has it. A ticket that comes again joins the first, and a run
        outlives its activity: losing touch with Temporal interrupts no call."""
        if (key := (ticket.run, ticket.leg)) not in self._tickets:
            self._tickets[key] = asyncio.create_task(self._attend(ticket))
            self._tickets[key].add_done_callback(lambda _: self._tickets.pop(key))
        return self._tickets[key]

    async def keep_current(self) -> None:
        """Loading a revision looks up its secrets, and the others are to mask those before any run comes here."""
        deployments, changed = self._services.deployments, asyncio.Event()
        deployments.on_change.append(changed.set)
        while True:
            changed.clear()
            with suppress(StoreError):
                await deployments.latest()
            await changed.wait()

    async def abandon(self) -> None:
        """Nothing can be recorded any more, so whatever is under way is cut short as by a crash."""
        self.draining = True
        while tasks := [*self._tickets.values(), *self.active.values()]:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)

    async def _attend(self, ticket: Ticket) -> str:
        try:
            return await self._borrow(ticket)
        except NotFound:
            return "gone"  # the store was replaced by one without its revision
        except AgentsdError:
            return BUSY

    async def _borrow(self, ticket: Ticket) -> str:
        stops, cancellations = self._stops, self._cancellations
        if ticket.revision:
            self._recent = await self._services.deployments.numbered(ticket.revision, ticket.digest)
        if self.draining or self._has(ticket.run):
            return BUSY
        if (lent := await self._store.ask(TakeRun(ticket.run, ticket.leg))).verdict != "yours":
            return lent.verdict
        if self._has(ticket.run):
            return BUSY
        if self._cancellations != cancellations:  # this run's may be among them, and later than its rows
            lent = replace(lent, rows=[])
        settled = asyncio.Event()
        execution = Borrowed(ticket.run, self._services, lent, self._start_offshoot, settled.set)
        if self.draining or self._stops != stops:
            execution.wind_down()
        working = self._take_on(execution, None)
        working.add_done_callback(lambda _: settled.set())
        # One that is kept waiting for a turn gives up its activity: the run that has the turn may need the room.
        await settled.wait()
        if working.done():
            working.result()
        return execution.histories[ticket.run].status

    def _has(self, run_id: str) -> bool:
        return bool((found := self._executions.get(run_id)) and not found.done)

    def _notice(self, rows: list[Row] | None) -> None:
        super()._notice(rows)
        self._cancellations += any(row[5] == events.RUN_CANCELLING for row in rows or ())
        if any(row[5] == events.SERVER_STOPPING for row in rows or ()):
            _log.info("the server is stopping, so its runs are handed back")
            self._stops += 1
            for execution in self._executions.values():
                execution.wind_down()
