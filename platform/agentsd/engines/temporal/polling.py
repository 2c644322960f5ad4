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
from agentsd.contracts.runs import ANY_WORKER
from agentsd.contracts.waiting import race
from agentsd.engines.temporal.address import Address
from agentsd.engines.temporal.probe import explain, trouble_with
from agentsd.engines.temporal.worker import BUSY, WorkerEngine
from agentsd.engines.temporal.workflow import ACTIVITY, RunWorkflow, Ticket, queue_for
from agentsd.store.worker_link import WorkerLink
from agentsd.store.workers import BEATS

_log = logging.getLogger("agentsd.worker")

_PAUSE = 1.0
_LOOK_AGAIN = 0.05
_PARTING = 3.0


class Polling:
    """A worker that has lost the server takes no runs, and gives up its activities. Temporal would otherwise keep
    those runs for it, however long it is gone."""

    def __init__(
        self, engine: WorkerEngine, link: WorkerLink, address: Address, labels: Sequence[str], concurrency: int
    ) -> None:
        self._engine = engine
        self._link = link
        self._address = address
        self._labels = labels
        self._concurrency = concurrency
        self._workers: list[Worker] = []
        self._running: list[asyncio.Task[None]] = []
        self._said: str | None = None

    async def run(self, identity: str, setting: Callable[[str], str | None]) -> None:
        """Until cancelled, which leaves the polling to `stop`. It waits for a Temporal that is not there yet."""
        self._identity = identity
        self._welcome = await asyncio.wrap_future(self._link.welcomed)
        while True:
            while self._link.absence():
                await asyncio.sleep(_LOOK_AGAIN)
            try:
                await self._poll(await self._address.client(identity, setting))
            except RuntimeError as error:
                self._note(explain(error))
            await self.stop()
            await asyncio.sleep(_PAUSE)

    async def _poll(self, client: Client) -> None:
        if client.namespace != self._welcome.namespace:
            raise InvalidInput(
                f"the server's runs are in the namespace '{self._welcome.namespace}', not in '{client.namespace}'; "
                "give the worker the server's --engine"
            )
        if self._note(await trouble_with(client)):
            self._workers = [self._worker(client, it) for it in (ANY_WORKER, *self._labels)]
            self._running = [asyncio.create_task(worker.run()) for worker in self._workers]
            await race(self._until_cut_off(), self._keep_probing(client))

    async def _keep_probing(self, client: Client) -> None:
        pause = self._welcome.takeover
        while True:
            await asyncio.sleep(pause)
            pause = self._welcome.takeover if self._note(await trouble_with(client)) else _PAUSE

    def _note(self, trouble: str | None) -> bool:
        """Tell the server and the log whether it takes runs."""
        taking, target = trouble is None, self._address.target
        self._link.announce(taking)
        if (news := trouble or "") != self._said:
            if taking:
                _log.info("%s takes runs from %s, in the namespace %s", self._identity, target, self._welcome.namespace)
            else:
                _log.warning("Temporal at %s cannot be used, and is tried again: %s", target, trouble)
        self._said = news
        return taking

    async def _until_cut_off(self) -> None:
        beat = self._welcome.takeover / BEATS
        while self._link.absence() < beat:
            done, _ = await asyncio.wait(self._running, timeout=beat, return_when=asyncio.FIRST_COMPLETED)
            if done:
                return done.pop().result()
        return None

    def stop_soon(self) -> None:
        """Take no more. The activities that it has may end."""
        self._link.announce(False)
        self._running += [asyncio.create_task(it.shutdown()) for it in self._workers]
        self._workers = []

    async def stop(self) -> None:
        """Temporal may be gone, and then there is nobody to tell."""
        self.stop_soon()
        running, self._running = self._running, []
        await asyncio.wait([asyncio.gather(*running, return_exceptions=True)], timeout=_PARTING)

    def _worker(self, client: Client, place: str) -> Worker:
        return Worker(
            client,
            task_queue=queue_for(place, self._welcome.queue),
            workflows=[RunWorkflow] if place == ANY_WORKER else [],
            activities=[self._execute],
            max_concurrent_activities=self._concurrency,
            graceful_shutdown_timeout=timedelta(minutes=1),
        )

    @activity.defn(name=ACTIVITY)
    async def _execute(self, ticket: Ticket) -> str:
        attending, beat = self._engine.attend(ticket), ticket.takeover / BEATS
        while not (await asyncio.wait([attending], timeout=beat))[0]:
            if self._link.absence() >= beat:
                break
            activity.heartbeat()
        status = attending.result() if attending.done() and not attending.cancelled() else BUSY
        if status == BUSY:
            raise ApplicationError("this worker cannot have the run now", category=ApplicationErrorCategory.BENIGN)
        return status
