"""The parallel branches of a run and its descendants, and the moment at which all of them are waiting."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable, Sequence
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from agentsd.contracts.errors import Failure
from agentsd.contracts.runs import Answer

_T = TypeVar("_T")
_ABANDONED = Answer("abandoned")


class _Fork:
    def __init__(self, outer: "tuple[_Fork, ...]") -> None:
        self.lineage = (*outer, self)
        self.failed = False


_forks: ContextVar[tuple[_Fork, ...]] = ContextVar("forks", default=())


class _Parked(NamedTuple):
    future: asyncio.Future[Answer]
    forks: tuple[_Fork, ...]
    brief: bool


class Branches:
    """All concurrency goes through `together`, so the count of working branches is exact.

    `on_rest` is called when it falls to zero, and `on_idle` too unless a brief wait is pending and no branch has to
    go elsewhere.
    """

    def __init__(self, clock: Callable[[], float], on_rest: Callable[[], None], on_idle: Callable[[], None]) -> None:
        self._clock = clock
        self._on_rest = on_rest
        self._on_idle = on_idle
        self._working = 1
        self._parked: dict[Hashable, _Parked] = {}
        self._brief = 0
        self.bound_for: str | None = None
        """Where a branch is waiting to be taken."""
        self._rested = 0.0
        self._resting_since: float | None = None

    def worked(self) -> float:
        """A clock that stands still while every branch waits."""
        return (self._resting_since or self._clock()) - self._rested

    async def together(self, branches: Sequence[Callable[[], Awaitable[_T]]]) -> list[_T | Failure]:
        fork, remaining = _Fork(_forks.get()), len(branches)
        self._working += remaining - 1

        async def follow(branch: Callable[[], Awaitable[_T]]) -> _T | Failure:
            nonlocal remaining
            _forks.set(fork.lineage)
            outcome: _T | Failure
            try:
                outcome = await branch()
            except Failure as failure:
                outcome = failure
                self._abandon(fork)
            remaining -= 1
            if remaining:  # the last branch hands its place back to the one that forked
                self._rest()
            return outcome

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(follow(branch)) for branch in branches]
        return [task.result() for task in tasks]

    async def park(self, key: Hashable, timer: tuple[float, Answer] | None, *, brief: bool, firm: bool) -> Answer:
        """Wait for `wake`, or for the timer's time. A firm wait is not abandoned when another branch fails."""
        forks = () if firm else _forks.get()
        if any(fork.failed for fork in forks):
            return _ABANDONED
        loop = asyncio.get_running_loop()
        parked = self._parked[key] = _Parked(loop.create_future(), forks, brief)
        handle = timer and loop.call_later(timer[0] - time.time(), self.wake, key, timer[1])
        self._brief += brief
        self._rest()
        try:
            return await parked.future
        except asyncio.CancelledError:
            if self._parked.pop(key, None):  # its time ran out, and its branch goes on
                self._resume(parked)
            raise
        finally:
            if handle:
                handle.cancel()

    async def go_to(self, place: str) -> None:
        """Stay here. Once the other branches are at rest too, the run is let go, to be replayed in that place."""
        if self.bound_for is None:
            self.bound_for = place
        await self.park(object(), None, brief=False, firm=True)

    def wake(self, key: Hashable, answer: Answer) -> None:
        if (parked := self._parked.get(key)) and not parked.future.done():
            del self._parked[key]
            self._resume(parked)
            parked.future.set_result(answer)

    def _resume(self, parked: _Parked) -> None:
        if self._resting_since:
            self._rested += self._clock() - self._resting_since
            self._resting_since = None
        self._working += 1
        self._brief -= parked.brief

    def freeze(self) -> set[Hashable]:
        """Wake nothing more. Returns the keys of the waits."""
        keys = set(self._parked)
        self._parked.clear()
        return keys

    def _rest(self) -> None:
        self._working -= 1
        if not self._working:
            self._resting_since = self._clock()
            self._on_rest()
            if not self._brief or self.bound_for is not None:
                self._on_idle()

    def _abandon(self, fork: _Fork) -> None:
        if not fork.failed:
            fork.failed = True
            for key in [key for key, parked in self._parked.items() if fork in parked.forks]:
                self.wake(key, _ABANDONED)


def leave_forks() -> None:
    """Call at the top of a task that was started from within a branch, but is not part of it."""
    _forks.set(())
