"""Where each protocol is served, and the scopes without which a request is not even read."""

import asyncio

from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.server.intake import Intake
from agentsd.server.protocols.attended import Attended
from agentsd.server.protocols.loading import load
from agentsd.service.daemon import Daemon
from agentsd.service.platform import Platform

MAX_A2A_VALUES = 10_000
"""Its SDK converts each value to protobuf and back in Python, on the event loop."""


def protocol_routes(daemon: Daemon) -> list[BaseRoute]:
    platform = daemon.platform
    intake = Intake(lambda: platform.core.engine.draining)
    openai, mcp, a2a = _Adapter(platform, "openai"), _Adapter(platform, "mcp_http"), _Adapter(platform, "a2a", "a2a")
    table = (
        ("/v1/chat/completions", "POST", "run", openai),
        ("/v1/models", "GET", "read run", openai),
        ("/v1/models/{agent}", "GET", "read run", openai),
        ("/mcp", "GET POST DELETE", "run", mcp),
        ("/a2a/{agent}", "POST", "read run approve", a2a),
        ("/a2a/{agent}/.well-known/agent-card.json", "GET", "read run", a2a),
    )
    return [
        Route(
            path,
            Attended(app, platform, scopes.split(), MAX_A2A_VALUES if app is a2a else None),
            methods=methods.split(),
            middleware=intake.middleware,
        )
        for path, methods, scopes, app in table
    ]


class _Adapter:
    """The app that a module's `open_app` gives, made at the first request."""

    def __init__(self, platform: Platform, module: str, extra: str | None = None) -> None:
        self._platform = platform
        self._module = module
        self._extra = extra
        self._app: ASGIApp | None = None
        self._opening = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._opening:
            if self._app is None:
                self._app = await (await load(self._module, extra=self._extra)).open_app(self._platform)
        await self._app(scope, receive, send)
