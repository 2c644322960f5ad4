"""The dashboard's routes, put together, and the headers that every answer of theirs carries."""

from pathlib import Path

from starlette.applications import Starlette
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsd.server.auth import STATIC
from agentsd.server.dashboard import (
    agents,
    changes,
    chat,
    deliveries,
    editor,
    exports,
    memory,
    overview,
    runs,
    signing_in,
)
from agentsd.server.dashboard.pages import render
from agentsd.server.http import HANDLED, handle_error, refusal_of
from agentsd.service.daemon import Daemon

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_PARTS = (signing_in, overview, agents, editor, runs, chat, changes, memory, deliveries, exports)


def create_site(daemon: Daemon) -> ASGIApp:
    routes = [
        Mount(STATIC.rstrip("/"), StaticFiles(directory=Path(__file__).with_name("static"))),
        *(route for part in _PARTS for route in part.ROUTES),
    ]
    site = Starlette(routes=routes, exception_handlers=dict.fromkeys(HANDLED, _explain))
    site.router.redirect_slashes = False
    site.state.platform = daemon.platform

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "no-cache" if scope["path"].startswith(STATIC) else "no-store"
                MutableHeaders(scope=message).update(_HEADERS | {"Cache-Control": caching})
            await send(message)

        await site(scope, receive, with_headers)

    return guarded


async def _explain(request: Request, error: Exception) -> Response:
    if request.method != "GET" or request.scope["path"].startswith(STATIC):
        return await handle_error(request, error)
    if isinstance(error, HTTPException):
        return await render(request, "error.html", error.status_code, message="there is no such page", diagnostics=[])
    status, refusal = refusal_of(error)
    problem = refusal.error
    return await render(request, "error.html", status, message=problem.message, diagnostics=problem.diagnostics)
