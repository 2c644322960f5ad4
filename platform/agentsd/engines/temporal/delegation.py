"""A run as its server has it: the server sees to its turn, and lends it out until it ends or waits."""

import asyncio
from collections.abc import Callable, Container, Coroutine
from contextlib import suppress
from typing import Any, NoReturn, TypeAlias

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ENDED, SERVER
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.execution import Execution, Submit
from agentsd.engines.journal.history import History
from agentsd.engines.journal.run import Services
from agentsd.engines.journal.seats import thread_lane
from agentsd.engines.temporal.loan import Loan
from agentsd.store.runs import Claim
from agentsd.store.workers import Verdict

Offer: TypeAlias = Callable[[History, Deployment, str], Coroutine[Any, Any, NoReturn]]


class Delegation(Execution):
    """While a worker has the run, only the worker writes its events. It comes back when the worker lets go of it or
    is dismissed, and is then offered again without losing its place in line."""

    def __init__(self, root: str, services: Services, loan: Loan, submit: Submit, offer: Offer) -> None:
        super().__init__(root, services, loan, submit)
        self.loan = loan
        self.worker: str | None = None
        self.wanted_at: str | None = None
        """The place in which it is on offer."""
        self._offer = offer
        self._offering: asyncio.Task[None] | None = None
        self._back: asyncio.Future[Row | None] = asyncio.get_running_loop().create_future()
        self._here: Execution | None = None

    @property
    def over(self) -> bool:
        """Whether its worker has ended it or left it waiting."""
        row = self._back.done() and not self._back.cancelled() and self._back.result()
        return bool(row and row[5] != events.RUN_RELEASED)

    def lend(self, leg: int, worker: str, places: Container[str]) -> Verdict:
        history = self.histories.get(self.root)
        if self.over or (history and leg < history.legs):
            return "gone"
        if self.worker == worker and not self._back.done():
            return "yours"
        if history is None or self.wanted_at not in places or self._ending:
            return "busy"
        self._set(history, events.RUN_CLAIMED, replace(history.standing, owner=worker))
        self.find_with(worker)
        return "yours"

    def find_with(self, worker: str) -> None:
        self.worker, self.wanted_at = worker, None
        self.flow.calls += 1  # a drain waits for the worker to let go
        self.hold_steering()
        if self._offering:
            self._offering.cancel()

    def hand_back(self, last_word: Row | None) -> None:
        """With no last word, its worker was dismissed."""
        if self.worker and not self._back.done():
            self._back.set_result(last_word)

    def steer(self, row: Row) -> None:
        self._here.steer(row) if self._here else super().steer(row)

    def wind_down(self) -> None:
        super().wind_down()
        if self._here:
            self._here.wind_down()

    async def run(self, deployment: Deployment) -> None:
        self.loan.kept = thread_lane(self.histories[self.root])
        if self.worker:  # it has had the run since before this server started
            self.hold_steering()
            for history in self.histories.values():
                if history.status == "running" and (lane := thread_lane(history)):
                    self.loan.ask(lane)
        try:
            await super().run(deployment)
        finally:
            self.loan.close()

    async def _carry_out(self, history: History, deployment: Deployment) -> None:
        while True:
            place = history.standing.bound_for or deployment.place_of(None)
            if not await (
                self._execute_here(deployment)
                if place == SERVER and not self.worker
                else self._lend_out(deployment, place)
            ):
                return
            await self._take_back()
            history = self.histories[self.root]
            if history.status in ENDED or not await self._take_seat(history, deployment):
                return

    async def _lend_out(self, deployment: Deployment, place: str) -> bool:
        """True if it came back with work left to do."""
        history = self.histories[self.root]
        if not self.worker:
            self.wanted_at = place
            self._offering = asyncio.create_task(self._offer(history, deployment, place))
        try:
            row = await self._back
        finally:
            self.wanted_at = None
            if self._offering:
                self._offering.cancel()
        if row and self.over:
            history.apply(row[5], "", row[7] or "{}", row[8] or "null")
            self.changed_at = row[1]
        return not self.over

    async def _execute_here(self, deployment: Deployment) -> bool:
        here = self._here = Execution(self.root, self._services, self.loan, self._submit)
        here.histories, here.steered_to = self.histories, self.steered_to
        self.find_with(SERVER)
        try:
            await here.run(deployment)
        finally:
            self._here = None
        self.changed_at, self.failed_here = here.changed_at, here.failed_here
        return not self._ending and self.histories[self.root].status == "queued"

    async def _take_back(self) -> None:
        store = self._services.store
        self.hold_steering()
        self.loan.leave_all()
        while True:
            with suppress(StoreError):
                await store.ask(Claim(store.folder.owner, self.root))
                break
            await asyncio.sleep(1)
        await self.load()
        self.worker, self._back = None, asyncio.get_running_loop().create_future()
        self.flow.call_ended()
        await asyncio.sleep(0)  # where a cancellation or a drain takes effect

    def _let_go(self, history: History) -> None:
        if not self.worker:
            super()._let_go(history)
