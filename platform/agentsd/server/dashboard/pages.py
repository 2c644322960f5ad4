"""What makes a page: a route that needs a scope, and a template in which all text is escaped."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import cache, partial
from typing import Any, get_args
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.engines.hosting import HOST
from agentsd.server.auth import good_token, holds, require
from agentsd.server.dashboard.filters import FILTERS
from agentsd.service.platform import Platform

PAGE = 50
"""How many rows a list shows at a time."""


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= FILTERS
    environment.globals |= {"host": HOST, "page_size": PAGE}
    return environment


def page(
    path: str, scopes: str, show: Callable[[Request, Platform], Awaitable[Response]], method: str = "GET"
) -> Route:
    """`scopes` has spaces between, as in the API's table, and any one will do."""

    async def endpoint(request: Request) -> Response:
        require(request, *scopes.split())
        return await show(request, request.app.state.platform)

    return Route(path, endpoint, methods=[method])


async def render(request: Request, template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    """A template also has `request`, `query`, `token`, `may(scope)` and `here(**changes to the query)`."""
    shared = {
        "request": request,
        "query": request.query_params,
        "token": good_token(request),
        "may": partial(holds, request),
        "here": partial(_here, request),
    }
    return HTMLResponse(
        await asyncio.to_thread(lambda: _templates().get_template(template).render(shared | context)), status
    )


def _here(request: Request, **changes: object) -> str:
    query = dict(request.query_params) | changes
    return "?" + urlencode({name: value for name, value in query.items() if value not in (None, "")})


def text(request: Request, name: str) -> str | None:
    """A parameter of the query. A form sends an empty one for a field that was left alone."""
    return request.query_params.get(name) or None


def one_of(request: Request, name: str, choices: object, default: str | None = None) -> Any:
    """A parameter of the query, which is absent or one of the values of that `Literal`."""
    if (given := text(request, name)) not in (None, *get_args(choices)):
        raise InvalidInput(unknown(name, str(given), get_args(choices)))
    return given or default


async def is_applied(platform: Platform) -> bool:
    return await platform.core.live() is not None


async def agent_names(platform: Platform) -> list[str]:
    return list(live.revision.agents) if (live := await platform.core.live()) else []


def number(request: Request, name: str) -> int | None:
    given = request.path_params.get(name) or text(request, name)
    if given is not None and not (given.isascii() and given.isdigit() and len(given) < 16):
        raise InvalidInput(f"`{name}` must be a whole number")
    return None if given is None else int(given)
