"""Reads the events of runs that were taken over together, many in one query."""

from contextlib import suppress
from itertools import islice

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.store.store import Store
from agentsd.store.timeline import EventsOfRuns

_AT_ONCE = 50
"""Up to this many, DuckDB skips the parts of the journal that hold none of them."""


class ReadAhead:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._unread: dict[str, None] = {}
        self._read: dict[str, list[Row]] = {}

    def expect(self, root: str) -> None:
        """The run is this process's now, and whatever steers it is being kept."""
        self._unread[root] = None
        self._read.pop(root, None)

    async def take(self, root: str) -> list[Row] | None:
        """None if the run must be read by itself."""
        if root in self._unread:
            del self._unread[root]
            if others := list(islice(self._unread, _AT_ONCE - 1)):
                for other in others:
                    del self._unread[other]
                with suppress(StoreError):
                    self._read |= await self._store.ask(EventsOfRuns([root, *others]))
        return self._read.pop(root, None)
