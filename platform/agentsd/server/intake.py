"""Bounds what bodies can cost the server while they arrive and are dealt with: in memory, and in time."""

import time
from collections.abc import Callable

from starlette.middleware import Middleware
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsd.api.errors import TooSlow
from agentsd.api.operation import MAX_BODY_BYTES
from agentsd.contracts.errors import Overloaded
from agentsd.engines.journal.alarms import Alarms, OutOfTime

_MOST_HELD = 4 * MAX_BODY_BYTES
_SMALL = 64 << 10
"""This much of a body is not counted, so large ones never keep a small one out."""
_PATIENCE = 30.0
_SLOWEST = 16 << 10
"""Each of so many bytes earns its sender another second."""
_LOOK_AGAIN = 1.0


class Intake:
    """The room that some routes share. A body counts as it arrives, whatever length it claims, until it is answered."""

    def __init__(self, stopping: Callable[[], bool]) -> None:
        self._stopping = stopping
        self._held = 0
        self._alarms = Alarms()
        self.middleware = [Middleware(self.around)]

    def around(self, app: ASGIApp) -> ASGIApp:
        async def metered(scope: Scope, receive: Receive, send: Send) -> None:
            began, size, counted, whole = time.monotonic(), 0, 0, False

            async def take() -> Message:
                nonlocal size, counted, whole
                if whole:
                    return await receive()
                message = await self._in_time(receive, began, _PATIENCE + size / _SLOWEST)
                size, whole = size + len(message.get("body", b"")), not message.get("more_body")
                if (more := size - _SMALL - counted) > 0:
                    if self._held + more > _MOST_HELD:
                        raise Overloaded("the server is taking many large bodies; try again shortly")
                    self._held, counted = self._held + more, counted + more
                return message

            try:
                await app(scope, take, send)
            finally:
                self._held -= counted

        return metered

    async def _in_time(self, receive: Receive, began: float, allowed: float) -> Message:
        while (waited := time.monotonic() - began) < allowed:
            if waited > _LOOK_AGAIN and self._stopping():
                raise TooSlow("the server is stopping, and the body has not arrived; send it again")
            try:
                return await self._alarms.within(_LOOK_AGAIN, receive())
            except OutOfTime:
                continue
        raise TooSlow(f"a body has {_PATIENCE:g} seconds to arrive, and one more for each {_SLOWEST >> 10} KiB")
