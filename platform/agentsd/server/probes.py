"""`/healthz`, `/readyz` and `/metrics`."""

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentsd.server.auth import require
from agentsd.server.http import error_response, json_response
from agentsd.server.metrics import Metrics
from agentsd.service.daemon import Daemon


def probe_routes(daemon: Daemon) -> list[Route]:
    core = daemon.platform.core
    metrics = Metrics(core)

    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def readiness(request: Request) -> Response:
        if core.store.failure or core.engine.draining:
            return error_response(
                503, "the store cannot be written" if core.store.failure else "the server is stopping"
            )
        return json_response({"status": "ok"})

    async def scrape(request: Request) -> Response:
        require(request, "read")
        return Response(await metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", scrape)]
