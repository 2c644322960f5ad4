"""Follows a run's events: first those that are stored, then each as it is committed."""

import asyncio
from collections.abc import AsyncGenerator, Iterator, Sequence
from typing import Any
from weakref import WeakKeyDictionary

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.service.drafts import REPLY_ENDS, Draft, Drafts, Place
from agentsd.store.store import Store
from agentsd.store.timeline import RunEvents

_MAX_BUFFERED_BYTES = 4 << 20
_ROW_BYTES = 400
_PAGE = 500


class _Replies:
    """How much of each reply one reader has been given."""

    def __init__(self) -> None:
        self.drafts: dict[Place, Draft] = {}
        self._given: WeakKeyDictionary[Draft, int] = WeakKeyDictionary()

    def ended_by(self, row: Row) -> Iterator[Row]:
        place = row[3], row[6]
        if row[5] in REPLY_ENDS and place in self.drafts and self.drafts[place].started < row[0]:
            yield from self._rest(self.drafts.pop(place))

    def begun_by(self, seq: int) -> Iterator[Row]:
        for draft in [it for it in self.drafts.values() if it.started <= seq]:
            yield from self._rest(draft)

    def _rest(self, draft: Draft) -> list[Row]:
        given, self._given[draft] = self._given.get(draft, 0), len(draft.pieces)
        return draft.pieces[given:]


def bytes_of(rows: Sequence[Row]) -> int:
    return sum(_ROW_BYTES + len(row[8] or "") for row in rows)


async def follow(
    store: Store, drafts: Drafts, root: str, after: int, until: asyncio.Future[Any], known: Sequence[Row] | None = None
) -> AsyncGenerator[Row]:
    """It ends when `until` is done and nothing is left. A reply that is being written comes from its start.

    A reader that falls behind never slows the run: it is served from the store instead, a page at a time, and misses
    only the last pieces of the replies that ended meanwhile, whose whole it still gets. `known` is all that is stored
    of the run at this moment, if the caller has it.
    """
    buffer = list(known or ())
    news, replies = asyncio.Event(), _Replies()
    behind, buffered = known is None, 0

    def take(rows: list[Row] | None) -> None:
        nonlocal behind, buffered
        buffered += bytes_of(rows or ())
        if buffered > _MAX_BUFFERED_BYTES:
            replies.drafts.clear()
        if rows is None or buffered > _MAX_BUFFERED_BYTES:
            buffer.clear()
            behind, buffered = True, 0
        else:
            buffer.extend(row for row in rows if row[5] != events.MODEL_DELTA)
        replies.drafts.update(drafts.of(root))
        news.set()

    until.add_done_callback(lambda _: news.set())
    with drafts.watching(root), store.following(root, take):
        replies.drafts.update(drafts.of(root))
        while True:
            news.clear()
            rows = []
            if behind:
                behind = False
                rows = await store.ask(RunEvents(root, after, limit=_PAGE))
                behind = behind or len(rows) == _PAGE
            rows = rows if behind else [*rows, *buffer]
            buffer.clear()
            buffered = 0
            for row in rows:
                if row[0] > after:
                    for piece in replies.ended_by(row):
                        yield piece
                    after = row[0]
                    yield row
            for piece in replies.begun_by(after):
                yield piece
            if not behind and not news.is_set():
                if until.done():
                    return
                await news.wait()
