"""`/api/v1`: a route for each path in the table of operations."""

import asyncio
from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.api.operation import PREFIX
from agentsd.api.table import OPERATIONS
from agentsd.server.endpoint import Endpoint
from agentsd.server.http import json_response
from agentsd.server.intake import Intake
from agentsd.service.platform import Platform


def api_routes(platform: Platform) -> list[Route]:
    paths: dict[str, dict[str, Endpoint]] = {}
    for operation in OPERATIONS:
        paths.setdefault(operation.path, {})[operation.method] = Endpoint(operation, platform)

    @cache
    def described() -> object:
        from agentsd.api.openapi import document

        return document()

    async def describe(request: Request) -> Response:
        return json_response(await asyncio.to_thread(described))

    intake = Intake(lambda: platform.core.engine.draining)
    routes = [_route(path, endpoints, intake) for path, endpoints in paths.items()]
    return [*routes, Route(f"{PREFIX}/openapi.json", describe)]


def _route(path: str, endpoints: dict[str, Endpoint], intake: Intake) -> Route:
    async def dispatch(request: Request) -> Response:
        return await endpoints[request.method](request)

    route = Route(PREFIX + path, dispatch, middleware=intake.middleware)
    route.methods = set(endpoints)  # without the HEAD that Starlette adds, which would follow a stream for nothing
    return route


class RouteUndecoded:
    """Routes the API's paths as they were sent, so that an escaped slash or line break stays part of a name."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(PREFIX):
            scope["path"] = scope["raw_path"].decode("latin-1")
        await self._app(scope, receive, send)
