"""Keeps a workflow open for each run that is waiting for a worker."""

import asyncio
from collections.abc import Callable
from datetime import timedelta
from typing import NoReturn

from temporalio.client import Client
from temporalio.exceptions import WorkflowAlreadyStartedError
from temporalio.service import RPCError

from agentsd.engines.deployments import Deployment
from agentsd.engines.temporal.workflow import RunWorkflow, Ticket, queue_for

_AT_ONCE = 32
_PATIENCE = timedelta(seconds=5)
_FIRST_PAUSE, _LONGEST_PAUSE = 0.02, 300.0
_WHILE_DOWN = 1.0


class Dispatcher:
    def __init__(self, client: Client, queue: str, takeover: float, report: Callable[[str, str | None], None]) -> None:
        """`report` is told what is wrong with Temporal, or None."""
        self._client = client
        self._queue = queue
        self._takeover = takeover
        self._report = report
        self._starting = asyncio.Semaphore(_AT_ONCE)

    async def offer(self, run_id: str, agent: str, deployment: Deployment, place: str) -> NoReturn:
        """Cancel it once the run is taken. The run's last workflow may be about to close, and this one may be
        terminated or lost, so it is started again and again, less and less often."""
        record, queue = deployment.callees.record, queue_for(place, self._queue)
        ticket = Ticket(run_id, agent, record.number, record.digest, queue, self._takeover)
        pause = _FIRST_PAUSE
        while True:
            if await self._start(queue_for(place, run_id), ticket):
                pause = max(pause, self._takeover)
            await asyncio.sleep(pause)
            pause = min(pause * 1.5, _LONGEST_PAUSE)

    async def _start(self, name: str, ticket: Ticket) -> bool:
        """False if it was open already."""
        async with self._starting:
            while True:
                try:
                    await self._client.start_workflow(
                        RunWorkflow.run, ticket, id=name, task_queue=self._queue, rpc_timeout=_PATIENCE
                    )
                except WorkflowAlreadyStartedError:
                    self._report("temporal", None)
                    return False
                except (RPCError, RuntimeError) as error:
                    self._report("temporal", f"runs wait, since none can be sent to it: {explain(error)}")
                    await asyncio.sleep(_WHILE_DOWN)
                else:
                    self._report("temporal", None)
                    return True


def explain(error: BaseException) -> str:
    return str(error.__cause__ or error)[:300]
