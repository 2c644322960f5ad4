"""Holds a protocol's requests to the API's rules, whichever SDK answers them."""

import asyncio
from collections.abc import Sequence

from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsd.contracts.values import Json
from agentsd.contracts.waiting import race
from agentsd.server.auth import require, until_revoked
from agentsd.server.http import error_response, parse_body, read_body
from agentsd.service.platform import Platform

_JSON = "agentsd.json"
_LOOK_AGAIN = 0.5


def json_of(connection: HTTPConnection) -> Json:
    """The body of an attended request."""
    return connection.scope[_JSON]


class Attended:
    """Reads the body within the limits, and cancels the app when its caller leaves, the token is revoked, or the
    server has stopped its runs."""

    def __init__(self, app: ASGIApp, platform: Platform, scopes: Sequence[str], most_values: int | None) -> None:
        self._app = app
        self._platform = platform
        self._scopes = scopes
        self._most_values = most_values

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        require(request, *self._scopes)
        body = await read_body(request)
        scope[_JSON] = await parse_body(body, self._most_values) if body else None
        require(request, *self._scopes)
        unread: list[Message] = [{"type": "http.request", "body": body}]
        begun = answered = False

        async def replay() -> Message:
            return unread.pop() if unread else await asyncio.Future[Message]()

        async def say(message: Message) -> None:
            nonlocal begun, answered
            begun, answered = True, message["type"] == "http.response.body" and not message.get("more_body")
            await send(message)

        async def work() -> None:
            await self._app(scope, replay, say)

        async def until_gone() -> None:
            await receive()
            if answered:  # that also counts as a disconnect, and the app may have more to do
                await asyncio.Future()

        await race(work(), until_gone(), until_revoked(request), self._until_stopped())
        if not begun:
            require(request, *self._scopes)
            await error_response(503, "the server is stopping")(scope, receive, send)
        elif not answered:
            await send({"type": "http.response.body"})

    async def _until_stopped(self) -> None:
        engine = self._platform.core.engine
        while not engine.draining or engine.active:
            await asyncio.sleep(_LOOK_AGAIN)
        await asyncio.sleep(_LOOK_AGAIN)  # those who waited for a run are being answered
