"""What reached the triggers."""

from starlette.requests import Request
from starlette.responses import Response

from agentsd.server.dashboard.pages import PAGE, is_applied, number, one_of, page, render, text
from agentsd.service.deliveries import Fate
from agentsd.service.platform import Platform


async def _deliveries(request: Request, platform: Platform) -> Response:
    if not await is_applied(platform):
        return await render(request, "deliveries.html", deliveries=[], triggers=[])
    status, before = one_of(request, "status", Fate), number(request, "before")
    deliveries = await platform.triggers.deliveries(text(request, "trigger"), status=status, limit=PAGE, before=before)
    triggers = [trigger.name for trigger in await platform.triggers.list()]
    return await render(request, "deliveries.html", deliveries=deliveries, triggers=triggers)


async def _delivery(request: Request, platform: Platform) -> Response:
    return await render(request, "delivery.html", it=await platform.triggers.delivery(number(request, "id") or 0))


ROUTES = (page("/ui/deliveries", "read", _deliveries), page("/ui/deliveries/{id}", "read", _delivery))
