"""Wakes those who read the journal at their own pace. They keep only their place in it, so none slows a run."""

import asyncio
from collections.abc import AsyncIterator, Iterable

from agentsd.contracts.events import Row
from agentsd.contracts.waiting import wait_at_most
from agentsd.store.store import Store

_PAUSE = 0.2
"""Under load, what is committed in this time is read at once."""


class Bell:
    def __init__(self, store: Store, types: Iterable[str]) -> None:
        self._types = frozenset(types)
        self._next = asyncio.Event()
        self.seq = 0
        """The last event that this process has heard of, of any type."""
        store.observe(self._notice)

    async def rings(self, every: float | None = None) -> AsyncIterator[None]:
        """Yields at once, and then whenever an event of its types has been committed since it last did."""
        while True:
            news = self._next
            yield
            await asyncio.sleep(_PAUSE)
            await wait_at_most(news, every)

    def _notice(self, rows: list[Row] | None) -> None:
        if rows:
            self.seq = rows[-1][0]
        if rows is None or not self._types.isdisjoint([row[5] for row in rows]):
            self._next.set()
            self._next = asyncio.Event()
