"""A circuit breaker: keeps calls away from a model or a Toolset that is down, and finds out when it is back."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from agentsd.contracts.errors import Failure
from agentsd.models.routes import Resting, Transient

THRESHOLD = 3
PAUSE = 15.0


class Breaker:
    """It counts whole calls, each of which has made its own several attempts."""

    def __init__(self, report: Callable[[str, str], None], threshold: int = THRESHOLD) -> None:
        self._report = report
        self._threshold = threshold
        self.failures = 0
        self._reason = ""
        self._probe_at = 0.0
        self._probe: asyncio.Event | None = None

    @property
    def resting(self) -> str | None:
        """Why calls are turned away now, unless it is time for a probe."""
        return self._refusal if self._open and (self._probe or time.monotonic() < self._probe_at) else None

    def check(self) -> None:
        """Turn away a call that has another model to go to."""
        if refusal := self.resting:
            raise Resting(refusal, outage=False)

    def rest(self, seconds: float = PAUSE) -> None:
        """Say when the next probe may go, if the breaker is open."""
        self._probe_at = time.monotonic() + seconds

    @asynccontextmanager
    async def guard(self, *, last_resort: bool) -> AsyncIterator[None]:
        """Admit a call and count its outcome.

        A call with nowhere else to go does not wait out the pause, or a step's `retry` could be spent on a model that
        is already back. It becomes the probe, or shares the fate of the one that is under way.
        """
        if not last_resort:
            self.check()
        failures = self.failures
        while self._open and self._probe:
            await self._probe.wait()
            if self._open and self.failures > failures:
                raise Failure(self._refusal)
        probe = None
        if self._open:
            probe = self._probe = asyncio.Event()
        try:
            yield
        except Transient as failure:
            if failure.outage:
                self.failed(failure.message)
            raise
        else:
            self.answered()
        finally:
            if probe:
                probe.set()
                if self._probe is probe:
                    self._probe = None

    @property
    def _open(self) -> bool:
        return self.failures >= self._threshold

    @property
    def _refusal(self) -> str:
        return f"not called, because its last {self.failures} calls failed: {self._reason}"

    def failed(self, reason: str) -> None:
        self.failures += 1
        self._reason = reason
        self.rest()
        if self.failures == self._threshold:
            self._report("down", reason)

    def answered(self) -> None:
        was_open, self.failures = self._open, 0
        if self._probe:
            self._probe.set()
            self._probe = None
        if was_open:
            self._report("up", "it answered a call")
