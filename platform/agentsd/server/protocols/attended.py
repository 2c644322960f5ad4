"""Holds a protocol's requests to the API's rules, whichever SDK answers them."""

import asyncio
from collections.abc import Sequence

from starlette.requests import HTTPConnection, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsd.api.table import OPERATIONS
from agentsd.contracts.errors import Forbidden
from agentsd.contracts.values import Json
from agentsd.contracts.waiting import race
from agentsd.server.auth import holds, require, until_revoked
from agentsd.server.http import error_response, parse_body, read_body
from agentsd.service.beginnings import Beginnings
from agentsd.service.platform import Platform
from agentsd.service.who import whoami

_JSON = "agentsd.json"
_LOOK_AGAIN = 0.5


async def authorize(platform: Platform, connection: HTTPConnection, method: str, run_id: str | None = None) -> None:
    """Refuse whoever the API would refuse this method of a facade."""
    operation = next(it for it in OPERATIONS if it.name == method)
    require(connection, *operation.scopes, *["run"] * operation.own)
    if operation.own and not any(holds(connection, scope) for scope in operation.scopes):
        assert run_id is not None
        run = platform.core.shared(Beginnings).queued(run_id) or await platform.runs.get(run_id)
        top = run if run.id == run.root else await platform.runs.get(run.root)
        if top.by != whoami():
            raise Forbidden(f"the scope `run` reaches only the token's own runs, and {run.id} is not one")


def json_of(connection: HTTPConnection) -> Json:
    """The body of an attended request."""
    return connection.scope[_JSON]


class Attended:
    """Reads the body within the limits, and cancels the app when its caller leaves, the token is revoked, or the
    server has stopped its runs."""

    def __init__(self, app: ASGIApp, platform: Platform, scopes: Sequence[str]) -> None:
        self._app = app
        self._platform = platform
        self._scopes = scopes

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        require(request, *self._scopes)
        body = await read_body(request)
        scope[_JSON] = await parse_body(body) if body else None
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
