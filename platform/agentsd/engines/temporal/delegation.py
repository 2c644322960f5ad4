"""A run as its server has it: the server sees to its turn, and lends it out until it ends or waits."""

import asyncio
from collections.abc import Callable, Container, Coroutine
from contextlib import ExitStack, suppress
from typing import Any, NoReturn, TypeAlias

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ANY_WORKER, ENDED, SERVER
from agentsd.contracts.values import encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.execution import Execution, Submit
from agentsd.engines.journal.history import LAST_WORDS, History
from agentsd.engines.journal.run import Services
from agentsd.engines.journal.seats import seat_lane, thread_lane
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
        self.rows: list[Row] = []
        """The run's first event, for as long as that is all that a worker would need to read."""
        self._offer = offer
        self._stalled_by: str | None = None
        self._offering: asyncio.Task[None] | None = None
        self._back: asyncio.Future[Row | None] = asyncio.get_running_loop().create_future()
        self._here: Execution | None = None
        self._model_calls: set[tuple[str | None, str | None]] = set()
        self._traffic = ExitStack()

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
        self.worker, self.wanted_at, self._stalled_by = worker, None, None
        self.flow.calls += 1  # a drain waits for the worker to let go
        self.hold_steering()
        if self._offering:
            self._offering.cancel()

    def stall(self, reason: str) -> None:
        """Tell those who follow it why it stays on offer."""
        if reason != self._stalled_by:
            self._stalled_by = reason
            self._append(self.histories[self.root], events.ENGINE_STALLED, None, encode({"reason": reason}), None)
            self._services.store.flush()

    def follow(self, row: Row) -> None:
        """Take note of an event of the run or its descendants. Its model calls hold up the server's own."""
        _, _, root, run, _, event_type, key, _, _ = row
        if event_type != events.RUN_CLAIMED:
            self.rows = [row] if event_type == events.RUN_QUEUED and run == root else []
        if event_type == events.MODEL_STARTED:
            if not self._model_calls:
                self._traffic.enter_context(self._services.traffic.calling())
            self._model_calls.add((run, key))
        elif event_type in (events.MODEL_FINISHED, events.MODEL_FAILED):
            self._model_calls.discard((run, key))
            if not self._model_calls:
                self._traffic.close()
        elif event_type in LAST_WORDS and run == root:
            self.hand_back(row)

    def hand_back(self, last_word: Row | None) -> None:
        """With no last word, its worker was dismissed."""
        self._model_calls.clear()
        self._traffic.close()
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
        try:
            await super().run(deployment)
        finally:
            self.loan.close()
            self._traffic.close()

    async def _in_turn(self, history: History, deployment: Deployment) -> None:
        if self.worker:
            self._adopt(history, deployment)
            if not await self._lend_out(deployment, ANY_WORKER):
                return
            await self._take_back()
        if (history := self.histories[self.root]).status not in ENDED:
            await super()._in_turn(history, deployment)

    def _adopt(self, history: History, deployment: Deployment) -> None:
        """A worker has had the run since before this server started. It goes on there whether or not its turns are
        free, and if it is cancelled or its agent stopped, it is for that worker to end it."""
        self.hold_steering()
        if self._ending == events.RUN_CANCELLED:
            self._ending = None
        for each in self.histories.values():
            if (each is history or each.status == "running") and (lane := thread_lane(each)):
                self.loan.ask(lane)
        if seat := seat_lane(history, deployment, self._services.deployments.last or deployment):
            self.loan.ask(*seat)

    async def _carry_out(self, history: History, deployment: Deployment) -> None:
        while True:
            place = history.standing.bound_for or deployment.place_of(None)
            leg = self._execute_here(deployment) if place == SERVER else self._lend_out(deployment, place)
            if not await leg:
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
