"""Follows a run's events: first those that are stored, then each as it is committed."""

import asyncio
from collections.abc import AsyncGenerator
from typing import Any

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.store.store import Store
from agentsd.store.timeline import RunEvents

_MAX_BUFFERED_BYTES = 4 << 20
_ROW_BYTES = 400
_PAGE = 500


async def follow(store: Store, root: str, after: int, until: asyncio.Future[Any]) -> AsyncGenerator[Row]:
    """It ends when `until` is done and nothing is left. A reader that falls behind never slows the run: it is
    served from the store instead, a page at a time, and misses only pieces of text, whose whole it still gets."""
    buffer: list[Row] = []
    news = asyncio.Event()
    behind, buffered = True, 0

    def take(rows: list[Row] | None) -> None:
        nonlocal behind, buffered
        buffered = (buffered if buffer else 0) + sum(_ROW_BYTES + len(row[8] or "") for row in rows or ())
        if rows is None or buffered > _MAX_BUFFERED_BYTES:
            buffer.clear()
            behind = True
        else:
            buffer.extend(rows)
        news.set()

    until.add_done_callback(lambda _: news.set())
    with store.following(root, take):
        while True:
            news.clear()
            if behind:
                behind = False
                rows = await store.ask(RunEvents(root, after, limit=_PAGE))
                if len(rows) == _PAGE:
                    behind = True
                elif not behind:
                    # A piece of text bears the number of the event before it, so a stable sort puts it in its place.
                    pieces = [row for row in buffer if row[5] == events.MODEL_DELTA]
                    whole = {row[0]: row for row in (*rows, *buffer) if row[5] != events.MODEL_DELTA}
                    rows = sorted([*whole.values(), *pieces], key=lambda row: row[0])
            else:
                rows = list(buffer)
            buffer.clear()
            for row in rows:
                if row[0] > after or (row[5] == events.MODEL_DELTA and row[0] == after):
                    after = row[0]
                    yield row
            if not behind and not buffer:
                if until.done():
                    return
                await news.wait()
