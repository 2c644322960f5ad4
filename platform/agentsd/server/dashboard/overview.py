"""The first page."""

from starlette.requests import Request
from starlette.responses import Response

from agentsd.server.dashboard.pages import page, render
from agentsd.service.platform import Platform


async def _overview(request: Request, platform: Platform) -> Response:
    return await render(request, "overview.html", status=await platform.applied.status())


ROUTES = (page("/", "read", _overview),)
