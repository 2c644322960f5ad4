"""The calls that a run and its descendants have under way, so that they can be stopped between calls."""

import asyncio
from collections.abc import Callable


class Flow:
    def __init__(self, on_still: Callable[[], None]) -> None:
        self.calls = 0
        self.closed = False
        self._on_still = on_still

    def close(self) -> None:
        """Let no more calls start, and say when the last has ended."""
        self.closed = True
        if not self.calls:
            self._on_still()

    def call_ended(self) -> None:
        self.calls -= 1
        if self.closed and not self.calls:
            asyncio.get_running_loop().call_soon(self._on_still)  # once its outcome is recorded

    async def halt(self) -> None:
        """Stay here until the run is stopped."""
        await asyncio.get_running_loop().create_future()
