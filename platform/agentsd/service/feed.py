"""Follows a run's events: first those that are stored, then each as it is committed."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from typing import Any

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.store.store import Store
from agentsd.store.timeline import RunEvents

_MAX_BUFFERED = 10_000


async def follow(
    store: Store, root: str, after: int, until: asyncio.Future[Any], idle: float | None
) -> AsyncGenerator[Row | None]:
    """It ends when `until` is done and nothing is left. A reader that falls behind never slows the run: it is
    served from the store instead, and misses only pieces of text, whose whole it still gets."""
    buffer: deque[Row] = deque()
    news = asyncio.Event()
    behind = True

    def take(rows: list[Row] | None) -> None:
        nonlocal behind
        if rows is None or len(buffer) > _MAX_BUFFERED:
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
                stored = await store.ask(RunEvents(root, after))
                # A piece of text bears the number of the event before it, so a stable sort puts it in its place.
                pieces = [row for row in buffer if row[5] == events.MODEL_DELTA]
                whole = {row[0]: row for row in (*stored, *buffer) if row[5] != events.MODEL_DELTA}
                buffer.clear()
                if not behind:
                    buffer.extend(sorted([*whole.values(), *pieces], key=lambda row: row[0]))
            while buffer:
                row = buffer.popleft()
                if row[0] > after or (row[5] == events.MODEL_DELTA and row[0] == after):
                    after = row[0]
                    yield row
            if not behind:
                if until.done():
                    return
                try:
                    async with asyncio.timeout(idle):
                        await news.wait()
                except TimeoutError:
                    yield None
