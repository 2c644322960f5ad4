"""A process's indexes: each is levelled with the store before it is searched, and the least used are let go."""

import asyncio
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import TypeVar
from weakref import WeakValueDictionary

from agentsd.memory.ranking import View, likeness_to, rank
from agentsd.memory.shelf import Shelf
from agentsd.memory.terms import Analyzer
from agentsd.store.search import ReadNews, ReadSurvivors, Scope
from agentsd.store.vectors import ReadVectors
from agentsd.supplies import Supplies

_T = TypeVar("_T")

MAX_BYTES = 512 << 20
_VALUES_AT_ONCE = 1 << 20


class Shelves:
    """All work on a shelf is done on one thread, so it needs no lock and never holds up the event loop."""

    def __init__(self, supplies: Supplies) -> None:
        self._store = supplies.store
        self._thread = ThreadPoolExecutor(1, "agentsd-search")
        self._beside = ThreadPoolExecutor(1, "agentsd-vectors")
        """It compares vectors while the other scores words."""
        self._analyzer = Analyzer()
        self._shelves: OrderedDict[Scope, tuple[Shelf, int]] = OrderedDict()
        self._bytes = 0
        self._turns: WeakValueDictionary[Scope | Shelf, asyncio.Lock] = WeakValueDictionary()

    async def level(self, scope: Scope) -> Shelf:
        """The scope's shelf, with all that any process has written or deleted by now."""
        async with self._turns.setdefault(scope, asyncio.Lock()):
            shelf = self._shelves[scope][0] if scope in self._shelves else await self._apart(Shelf, self._analyzer)
            while True:
                news = await self._store.ask(ReadNews(scope, shelf.last))
                if news.entries:
                    await self._apart(shelf.add, news.entries)
                if news.more:
                    continue
                if news.checksum == shelf.checksum:
                    break
                if not await self._apart(shelf.keep_only, await self._store.ask(ReadSurvivors(scope, shelf.last))):
                    shelf = await self._apart(Shelf, self._analyzer)
                elif news.checksum == shelf.checksum:
                    break
            self._hold(scope, shelf)
            return shelf

    async def lacking(self, shelf: Shelf, model: tuple[str, int]) -> list[int]:
        return await self._apart(shelf.lacking, model)

    async def load_vectors(self, scope: Scope, shelf: Shelf, model: tuple[str, int]) -> None:
        async with self._turns.setdefault(shelf, asyncio.Lock()):
            serials, page = await self._apart(shelf.lacking, model), _VALUES_AT_ONCE // model[1] + 1
            for start in range(0, len(serials), page):
                found = await self._store.ask(ReadVectors(*model, serials[start : start + page]))
                await self._apart(shelf.set_vectors, model, found)
            self._hold(scope, shelf)

    async def rank(
        self, views: Sequence[View], query: str, model: str, vector: Sequence[float] | None, limit: int
    ) -> list[tuple[int, float]]:
        def work() -> list[tuple[int, float]]:
            likeness = None
            if vector and all(view.shelf.model == (model, len(vector)) for view in views):
                likeness = self._beside.submit(likeness_to, vector, views)
            return rank(views, self._analyzer, query, likeness, datetime.now(UTC), limit)

        return await self._apart(work)

    async def aclose(self) -> None:
        for thread in (self._thread, self._beside):
            thread.shutdown(wait=False, cancel_futures=True)

    def _hold(self, scope: Scope, shelf: Shelf) -> None:
        """The two that were used last stay whatever their size, since one search may need both."""
        self._bytes -= self._shelves.pop(scope, (shelf, 0))[1]
        self._shelves[scope] = shelf, shelf.footprint
        self._bytes += self._shelves[scope][1]
        while self._bytes > MAX_BYTES and len(self._shelves) > 2:
            self._bytes -= self._shelves.popitem(last=False)[1][1]

    async def _apart(self, work: Callable[..., _T], *arguments: object) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._thread, work, *arguments)
