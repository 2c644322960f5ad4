"""The turns that one execution holds: its place among its agent's runs, and its runs' threads."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from agentsd.contracts.runs import Answer
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.branches import Branches
from agentsd.engines.journal.history import History
from agentsd.engines.journal.lanes import Turns


def thread_lane(history: History) -> str | None:
    origin = history.origin
    return None if origin.thread is None else f"{history.identity}\n{origin.thread}\n{origin.user or ''}"


def seat_lane(history: History, deployment: Deployment, current: Deployment) -> tuple[str, int, str | None] | None:
    """The lane's name and width, and the run's party in it. Starting and stopping an agent need no seat."""
    origin = history.origin
    if origin.hook in ("on_start", "on_stop"):
        return None
    agent = current.revision.agents.get(current.name(history.identity)) or deployment.revision.agents[origin.agent]
    return history.identity, agent.concurrency, origin.user or origin.trigger


class Seat:
    """A place among the runs of an agent that may work at once. It is given up while every branch is waiting."""

    def __init__(self, lanes: Turns) -> None:
        self._lanes = lanes
        self._place: tuple[str, int, str | None] | None = None
        self._turn: object = None
        self._taking = asyncio.Lock()

    async def take(self, identity: str, width: int, party: str | None) -> None:
        self._place = identity, width, party
        self._turn = await self._lanes.enter(*self._place)

    async def take_again(self) -> None:
        async with self._taking:
            if self._place and self._turn is None:
                await self.take(*self._place)

    def give_up(self) -> None:
        if self._turn:
            self._lanes.leave(self._turn)
            self._turn = None


class Threads:
    """A run that is behind another of the same execution is parked, not working: the one ahead may wait for a
    person, and then the whole execution must be seen to wait."""

    def __init__(self, lanes: Turns, branches: Branches, seat: Seat) -> None:
        self._lanes = lanes
        self._branches = branches
        self._seat = seat
        self._queues: dict[str, deque[object]] = {}

    @asynccontextmanager
    async def turn(self, lane: str) -> AsyncIterator[None]:
        queue, ticket, turn = self._queues.setdefault(lane, deque()), object(), None
        queue.append(ticket)
        try:
            if queue[0] is not ticket:
                await self._branches.park(ticket, None, brief=False, firm=True)
                await self._seat.take_again()
            turn = await self._lanes.enter(lane)
            yield
        finally:
            if turn:
                self._lanes.leave(turn)
            was_first = queue[0] is ticket
            queue.remove(ticket)
            if was_first and queue:
                self._branches.wake(queue[0], Answer("answer"))
