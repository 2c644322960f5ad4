"""The routes, put together."""

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentsd.server.auth import RequireToken
from agentsd.server.http import HANDLED, error_response, handle_error, json_response, read_body
from agentsd.server.logs import log_routes
from agentsd.server.metrics import Metrics
from agentsd.server.runs import run_routes
from agentsd.service.daemon import Daemon
from agentsd.triggers.senders import Delivery


def create_app(daemon: Daemon) -> Starlette:
    core = daemon.platform.core
    metrics = Metrics(core)

    async def hook(request: Request) -> Response:
        delivery = Delivery(await read_body(request), dict(request.headers.items()), request.query_params)
        outcome = await daemon.webhooks.deliver(request.path_params["name"], delivery)
        return json_response(outcome, 202 if outcome.status == "started" else 200)

    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def readiness(request: Request) -> Response:
        if core.store.failure or core.engine.draining:
            return error_response(
                503, "the store cannot be written" if core.store.failure else "the server is stopping"
            )
        return json_response({"status": "ok"})

    async def scrape(request: Request) -> Response:
        return Response(await metrics.text(), media_type=CONTENT_TYPE_LATEST)

    routes = [
        Route("/hooks/{name}", hook, methods=["POST"]),
        *run_routes(daemon.platform),
        *log_routes(daemon.platform),
        Route("/healthz", health),
        Route("/readyz", readiness),
        Route("/metrics", scrape),
    ]
    return Starlette(
        routes=routes,
        middleware=[Middleware(RequireToken, token=daemon.token)],
        exception_handlers=dict.fromkeys(HANDLED, handle_error),
    )
