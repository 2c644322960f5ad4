"""Takes workflows and activities from Temporal's task queues."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import Worker

from agentsd.contracts.errors import InvalidInput
from agentsd.engines.temporal.address import Address
from agentsd.engines.temporal.dispatcher import explain
from agentsd.engines.temporal.worker import BUSY, WorkerEngine
from agentsd.engines.temporal.workflow import ACTIVITY, RunWorkflow, Ticket, queue_for
from agentsd.store.workers import BEATS, Welcome

_log = logging.getLogger("agentsd.worker")

_PAUSE = 1.0
_LOOK_AGAIN = 0.05
_PARTING = 3.0


class Polling:
    """A worker that has lost the server takes no runs, and gives up its activities. Temporal would otherwise keep
    those runs for it, however long it is gone."""

    def __init__(
        self,
        engine: WorkerEngine,
        welcome: Welcome,
        absence: Callable[[], float],
        labels: Sequence[str],
        concurrency: int,
    ) -> None:
        self._engine = engine
        self._queue = welcome.queue
        self._namespace = welcome.namespace
        self._beat = welcome.takeover / BEATS
        self._absence = absence
        self._labels = labels
        self._concurrency = concurrency
        self._workers: list[Worker] = []
        self._running: list[asyncio.Task[None]] = []

    async def run(self, address: Address, identity: str, setting: Callable[[str], str | None]) -> None:
        """Until cancelled, which leaves the polling to `stop`. It waits for a Temporal that is not there yet."""
        said = None
        while True:
            while self._absence():
                await asyncio.sleep(_LOOK_AGAIN)
            try:
                client = await address.client(identity, setting)
                if client.namespace != self._namespace:
                    raise InvalidInput(
                        f"the server's runs are in the namespace '{self._namespace}', not in '{client.namespace}'; "
                        "give the worker the server's --engine"
                    )
                self._workers = [self._worker(client, None), *(self._worker(client, it) for it in self._labels)]
                self._running = [asyncio.create_task(worker.run()) for worker in self._workers]
                _log.info("%s takes runs from %s, in the namespace %s", identity, address.target, client.namespace)
                await self._until_cut_off()
            except RuntimeError as error:
                if (reason := explain(error)) != said:
                    _log.warning("Temporal at %s cannot be used, and is tried again: %s", address.target, reason)
                said = reason
            await self.stop()
            await asyncio.sleep(_PAUSE)

    async def _until_cut_off(self) -> None:
        while self._absence() < self._beat:
            done, _ = await asyncio.wait(self._running, timeout=self._beat, return_when=asyncio.FIRST_COMPLETED)
            if done:
                return done.pop().result()
        return None

    def stop_soon(self) -> None:
        """Take no more. The activities that it has may end."""
        self._running += [asyncio.create_task(it.shutdown()) for it in self._workers if it.is_running]
        self._workers = []

    async def stop(self) -> None:
        """Temporal may be gone, and then there is nobody to tell."""
        self.stop_soon()
        running, self._running = self._running, []
        await asyncio.wait([asyncio.gather(*running, return_exceptions=True)], timeout=_PARTING)

    def _worker(self, client: Client, label: str | None) -> Worker:
        return Worker(
            client,
            task_queue=queue_for(label, self._queue) if label else self._queue,
            workflows=[] if label else [RunWorkflow],
            activities=[self._execute],
            max_concurrent_activities=self._concurrency,
            graceful_shutdown_timeout=timedelta(minutes=1),
        )

    @activity.defn(name=ACTIVITY)
    async def _execute(self, ticket: Ticket) -> str:
        attending = self._engine.attend(ticket)
        while not (await asyncio.wait([attending], timeout=ticket.takeover / BEATS))[0]:
            if self._absence() >= self._beat:
                break
            activity.heartbeat()
        status = attending.result() if attending.done() and not attending.cancelled() else BUSY
        if status == BUSY:
            raise ApplicationError("this worker cannot have the run now", category=ApplicationErrorCategory.BENIGN)
        return status
