"""`/hooks/NAME`."""

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentsd.server.http import json_response, read_body
from agentsd.service.daemon import Daemon
from agentsd.triggers.senders import Delivery


def hook_routes(daemon: Daemon) -> list[Route]:
    async def hook(request: Request) -> Response:
        delivery = Delivery(await read_body(request), dict(request.headers.items()), request.query_params)
        outcome = await daemon.webhooks.deliver(request.path_params["name"], delivery)
        return json_response(outcome, 202 if outcome.status == "started" else 200)

    return [Route("/hooks/{name}", hook, methods=["POST"])]
