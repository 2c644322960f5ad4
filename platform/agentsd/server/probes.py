"""`/healthz`, `/readyz` and `/metrics`."""

from prometheus_client import CONTENT_TYPE_LATEST
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from agentsd.server.auth import holds, require
from agentsd.server.http import json_response
from agentsd.server.metrics import Metrics
from agentsd.service.daemon import Daemon


def probe_routes(daemon: Daemon) -> list[Route]:
    platform = daemon.platform
    metrics = Metrics(platform)

    async def health(request: Request) -> Response:
        return json_response({"status": "ok"})

    async def readiness(request: Request) -> Response:
        """A model that is down is down for every replica, so it is no reason to send requests elsewhere."""
        report = await platform.health.report()
        details = {"parts": report.parts} | ({"down": report.down} if holds(request, "read") else {})
        if platform.core.engine.draining:
            return json_response({"status": "stopping", **details}, 503)
        if report.parts["store"] == "down":
            return json_response({"status": "unavailable", **details}, 503)
        return json_response({"status": "degraded" if report.down else "ok", **details})

    async def scrape(request: Request) -> Response:
        require(request, "read")
        return Response(await metrics.text(), media_type=CONTENT_TYPE_LATEST)

    return [Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", scrape)]
