"""Cuts calls short when their time is up."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from agentsd.contracts.errors import OutcomeUnknown

_T = TypeVar("_T")
_SOONEST = 0.001


class OutOfTime(Exception):
    pass


class Alarms:
    """Like `asyncio.timeout`, but nearly all calls end long before their time, so they share one timer."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._set: dict[asyncio.Task[Any], float] = {}
        self._timer: asyncio.TimerHandle | None = None
        self._next = float("inf")

    async def within(self, seconds: float, call: Awaitable[_T]) -> _T:
        """Await a call, and raise OutOfTime if it takes too long. A call that swallows its cancellation, or fails
        while it cleans up, hides neither that nor the cancellation of its run."""
        task = asyncio.current_task()
        assert task
        at = self._set[task] = self._clock() + seconds
        if at < self._next:
            self._arm(at)
        try:
            result = await call
        except (Exception, asyncio.CancelledError) as error:
            rung = task not in self._set
            if task.cancelling() > rung:
                raise asyncio.CancelledError from None
            if rung:
                raise OutOfTime from None
            if isinstance(error, asyncio.CancelledError):
                raise OutcomeUnknown("it was cancelled from within") from None
            raise
        else:
            if task.cancelling() > (task not in self._set):
                raise asyncio.CancelledError
            return result
        finally:
            if self._set.pop(task, None) is None:
                task.uncancel()

    def _arm(self, at: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._next = at
        delay = max(at - self._clock(), _SOONEST)
        self._timer = asyncio.get_running_loop().call_later(delay, self._ring) if self._set else None

    def _ring(self) -> None:
        now = self._clock()
        for task in [task for task, at in self._set.items() if at <= now]:
            del self._set[task]
            task.cancel()
        self._arm(min(self._set.values(), default=float("inf")))
