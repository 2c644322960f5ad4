"""Makes runs take turns, in the order in which they came."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager


class Lanes:
    def __init__(self) -> None:
        self._slots: dict[Hashable, asyncio.Semaphore] = {}
        self._users: Counter[Hashable] = Counter()

    @asynccontextmanager
    async def turn(self, lane: Hashable, width: int = 1) -> AsyncIterator[None]:
        slots = self._slots.setdefault(lane, asyncio.Semaphore(width))
        self._users[lane] += 1
        try:
            async with slots:
                yield
        finally:
            self._users[lane] -= 1
            if not self._users[lane]:
                del self._slots[lane], self._users[lane]
