"""Keeps a workflow open for each run that is waiting for a worker."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

from temporalio.client import Client
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError

from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.history import History
from agentsd.engines.temporal.workflow import RunWorkflow, Ticket, queue_for

_AT_ONCE = 16
_PATIENCE = timedelta(seconds=10)
_LONGEST_PAUSE = 900.0
_WHILE_DOWN = 1.0


class Dispatcher:
    def __init__(self, client: Client, queue: str, takeover: float, report: Callable[[str, str | None], None]) -> None:
        """`report` is told what is wrong with Temporal, or None."""
        self._client = client
        self._queue = queue
        self._takeover = takeover
        self._report = report
        self._starting = asyncio.Semaphore(_AT_ONCE)
        self._answers = 0

    async def offer(self, history: History, deployment: Deployment, place: str) -> NoReturn:
        """Cancel it once the run is taken. A workflow may be terminated or lost, so it is started again now and then,
        which does nothing while it is open."""
        record, queue = deployment.callees.record, queue_for(place, self._queue)
        ticket = Ticket(
            history.id, history.legs, history.origin.agent, record.number, record.digest, queue, self._takeover
        )
        name = queue_for(place, f"{history.id}.{history.legs}" if history.legs else history.id)
        pause = 4 * self._takeover
        while True:
            async with self._starting:
                while not await self._start(name, ticket):
                    await asyncio.sleep(_WHILE_DOWN)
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
                rpc_timeout=_PATIENCE,
            )
        except (RPCError, RuntimeError) as error:
            if self._answers == answers:  # otherwise it is only busy
                self._report("temporal", f"runs wait, since none can be sent to it: {explain(error)}")
            return False
        self._answers += 1
        self._report("temporal", None)
        return True


def explain(error: BaseException) -> str:
    return str(error.__cause__ or error)[:300]
