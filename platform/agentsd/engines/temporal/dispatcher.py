"""Keeps a workflow open for each run that is waiting for a worker."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy

from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.history import History
from agentsd.engines.temporal.probe import FAILURES, PATIENCE, explain, trouble_with
from agentsd.engines.temporal.workflow import RunWorkflow, Ticket, queue_for

_AT_ONCE = 16
_LONGEST_PAUSE = 900.0
_WHILE_DOWN = 1.0


class Dispatcher:
    def __init__(self, client: Client, queue: str, takeover: float, report: Callable[[str | None], None]) -> None:
        """`report` is told what is wrong with Temporal, or None."""
        self._client = client
        self._queue = queue
        self._takeover = takeover
        self._report = report
        self._starting = asyncio.Semaphore(_AT_ONCE)
        self._answers = 0
        self._trying = 0
        self._down = False

    async def watch(self) -> NoReturn:
        """The runs that found Temporal down may have been cancelled or taken since, and would not see it come back."""
        while True:
            await asyncio.sleep(_WHILE_DOWN)
            if self._down and not self._trying and not await trouble_with(self._client):
                self._note(None)

    async def offer(self, history: History, deployment: Deployment, place: str) -> NoReturn:
        """Cancel it once the run is taken, or is itself cancelled."""
        record, queue = deployment.callees.record, queue_for(place, self._queue)
        ticket = Ticket(
            history.id, history.legs, history.origin.agent, record.number, record.digest, queue, self._takeover
        )
        name = queue_for(place, f"{history.id}.{history.legs}" if history.legs else history.id)
        try:
            await self._keep_open(name, ticket)
        finally:
            if history.cancelled_by is not None:  # it would count as work for its queue until a worker came
                async with self._starting:
                    with suppress(*FAILURES):
                        await self._client.get_workflow_handle(name).terminate(reason="cancelled", rpc_timeout=PATIENCE)

    async def _keep_open(self, name: str, ticket: Ticket) -> NoReturn:
        """A workflow may be terminated or lost, so it is started again now and then, which an open one ignores."""
        pause = 4 * self._takeover
        while True:
            self._trying += 1
            try:
                async with self._starting:
                    while not await self._start(name, ticket):
                        await asyncio.sleep(_WHILE_DOWN)
            finally:
                self._trying -= 1
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    async def _start(self, name: str, ticket: Ticket) -> bool:
        answers = self._answers
        try:
            await self._client.start_workflow(
                RunWorkflow.run,
                ticket,
                id=name,
                task_queue=self._queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
                rpc_timeout=PATIENCE,
            )
        except FAILURES as error:
            if self._answers == answers:  # otherwise it is only busy
                self._note(explain(error))
            return False
        self._answers += 1
        self._note(None)
        return True

    def _note(self, trouble: str | None) -> None:
        self._down = trouble is not None
        self._report(trouble)
