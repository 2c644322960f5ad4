"""Sends what a facade yields as server-sent events."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from agentsd.api.events import KEEP_ALIVE, KEEP_ALIVE_EVERY, Item, Writer
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.waiting import race
from agentsd.server.auth import until_revoked
from agentsd.server.http import refusal_of

_log = logging.getLogger("agentsd.server")

_LARGE = 64 << 10
"""After an item of this size, other work has a turn."""
HEADERS = [(b"content-type", b"text/event-stream"), (b"cache-control", b"no-store"), (b"x-accel-buffering", b"no")]


class EventStream(Response):
    """It ends with its items, when its reader leaves or its token is revoked, or at a lull once the server stops.

    The next item is taken only when the last has been sent, so a reader that does not read costs one item.
    """

    def __init__(self, first: list[Item], items: AsyncGenerator[Item], stopping: Callable[[], bool]) -> None:
        self._first = first
        self._items = items
        self._stopping = stopping

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def pump() -> None:
            writer = Writer()
            try:
                await say(send, "".join(map(writer.write, self._first)))
                async for item in self._items:
                    if text := writer.write(item):
                        await say(send, text)
                        if len(text) > _LARGE:
                            await asyncio.sleep(0)
                    elif self._stopping():
                        return
            except Exception as error:
                if not isinstance(error, AgentsdError):
                    _log.exception("the stream %s failed", scope["path"])
                await say(send, writer.write(refusal_of(error)[1]))

        async def until_gone() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        async with aclosing(self._items):
            await send({"type": "http.response.start", "status": 200, "headers": list(HEADERS)})
            await race(pump(), keep_alive(send), until_gone(), until_revoked(Request(scope)))
        await say(send, "", more=False)


async def say(send: Send, text: str, *, more: bool = True) -> None:
    await send({"type": "http.response.body", "body": text.encode(), "more_body": more})


async def keep_alive(send: Send) -> None:
    while True:
        await asyncio.sleep(KEEP_ALIVE_EVERY)
        await say(send, KEEP_ALIVE)
