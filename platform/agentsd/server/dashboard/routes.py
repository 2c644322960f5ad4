"""Where the dashboard lives. None of it is imported until a page is asked for."""

from functools import cached_property

from starlette.routing import BaseRoute, Route
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.service.daemon import Daemon


class _OnDemand:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    @cached_property
    def _site(self) -> ASGIApp:
        from agentsd.server.dashboard.site import create_site

        return create_site(self._daemon)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._site({**scope, "path_params": {}}, receive, send)


def dashboard_routes(daemon: Daemon) -> list[BaseRoute]:
    site = _OnDemand(daemon)
    return [Route("/", site), Route("/ui/{page:path}", site)]
