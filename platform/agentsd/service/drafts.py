"""The text so far of the replies that models are writing. Its pieces are not stored, so a late reader needs these."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import TypeAlias

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.values import decode, encode
from agentsd.store.projections import STATUS_AFTER
from agentsd.supplies import Supplies

Place: TypeAlias = tuple[str | None, str | None]
"""A run, and the position of a call in it."""

REPLY_ENDS = frozenset({events.MODEL_FINISHED, events.MODEL_FAILED})
_NOTABLE = frozenset({events.MODEL_STARTED, events.MODEL_DELTA, *REPLY_ENDS, *STATUS_AFTER})


class Draft:
    def __init__(self, started: int) -> None:
        self.started = started
        """The number of its `model.started`."""
        self.pieces: list[Row] = []
        self._length = 0

    def add(self, row: Row) -> None:
        self.pieces.append((*row[:7], encode({"offset": self._length}), row[8]))
        self._length += len(decode(row[8] or '""'))


class Drafts:
    """A server hears of every run, and another process of those that it watches. A reply whose start it did not
    hear of has no draft, so none begins in the middle."""

    def __init__(self, supplies: Supplies) -> None:
        self._store = supplies.store
        self._open: dict[str, dict[Place, Draft]] = {}
        self._watchers = Counter[str]()
        self._subscriptions: dict[str, ExitStack] = {}
        self._expected: dict[str, ExitStack] = {}
        if self._store.server:
            self._store.observe(self._notice)

    def of(self, root: str) -> Mapping[Place, Draft]:
        return self._open.get(root, {})

    def expect_reader(self, root: str) -> None:
        """Watch a new run until it ends, waits or is let go."""
        if not self._store.server:
            self._expected.setdefault(root, ExitStack()).enter_context(self.watching(root))

    @contextmanager
    def watching(self, root: str) -> Iterator[None]:
        if not self._store.server and root not in self._subscriptions:
            self._subscriptions.setdefault(root, ExitStack()).enter_context(self._store.following(root, self._notice))
        self._watchers[root] += 1
        try:
            yield
        finally:
            self._watchers[root] -= 1
            if not self._watchers[root]:
                del self._watchers[root]
                if root in self._subscriptions:
                    self._subscriptions.pop(root).close()
                    self._open.pop(root, None)

    async def aclose(self) -> None:
        while self._expected:
            self._expected.popitem()[1].close()

    def _notice(self, rows: list[Row] | None) -> None:
        for row in rows or ():
            if row[5] in _NOTABLE and row[2]:
                self._follow(row[2], row)

    def _follow(self, root: str, row: Row) -> None:
        event_type, place = row[5], (row[3], row[6])
        if event_type == events.MODEL_DELTA:
            if draft := self.of(root).get(place):
                draft.add(row)
        elif event_type == events.MODEL_STARTED:
            self._open.setdefault(root, {})[place] = Draft(row[0])
        elif event_type in REPLY_ENDS:
            self._open.get(root, {}).pop(place, None)
        elif row[3] == root:
            self._open.pop(root, None)
            if root in self._expected and STATUS_AFTER[event_type] != "running" and event_type != events.RUN_QUEUED:
                self._expected.pop(root).close()
        elif root in self._open:
            self._open[root] = {it: draft for it, draft in self._open[root].items() if it[0] != row[3]}
