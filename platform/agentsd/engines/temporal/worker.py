"""A worker's side: executes the runs that Temporal brings, with the journal on the server."""

import asyncio
import logging
from collections.abc import Iterable

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ANY_WORKER
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.engines.embedded import EmbeddedEngine
from agentsd.engines.journal.execution import Execution
from agentsd.engines.temporal.borrowed import BorrowedTurns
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
        self._recent: Deployment | None = None
        """Keeps the last ticket's revision loaded."""

    def attend(self, ticket: Ticket) -> asyncio.Task[str]:
        """Gives the run's status, or `BUSY` if another has it. A ticket that comes again joins the first, and a run
        outlives its activity: losing touch with Temporal interrupts no call."""
        if (key := (ticket.run, ticket.leg)) not in self._tickets:
            self._tickets[key] = asyncio.create_task(self._attend(ticket))
            self._tickets[key].add_done_callback(lambda _: self._tickets.pop(key))
        return self._tickets[key]

    async def abandon(self) -> None:
        """Nothing can be recorded any more, so whatever is under way is cut short as by a crash."""
        self.draining = True
        while tasks := list(self._tickets.values()):
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks, timeout=0.1)

    async def _attend(self, ticket: Ticket) -> str:
        stops = self._stops
        if ticket.revision:
            self._recent = await self._services.deployments.numbered(ticket.revision, ticket.digest)
        if self.draining:
            return BUSY
        if (verdict := await self._store.ask(TakeRun(ticket.run, ticket.leg))) != "yours":
            return verdict
        if (earlier := self._executions.get(ticket.run)) and not earlier.done:
            return BUSY
        turns = BorrowedTurns(self._store, ticket.run)
        execution = Execution(ticket.run, self._services, turns, self._start_offshoot)
        if self.draining or self._stops != stops:
            execution.wind_down()
        await self._take_on(execution, None)
        return execution.histories[ticket.run].status

    def _notice(self, rows: list[Row] | None) -> None:
        super()._notice(rows)
        if any(row[5] == events.SERVER_STOPPING for row in rows or ()):
            _log.info("the server is stopping, so its runs are handed back")
            self._stops += 1
            for execution in self._executions.values():
                execution.wind_down()
