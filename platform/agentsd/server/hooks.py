"""`/hooks/NAME`."""

import asyncio
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from agentsd.contracts.errors import NotFound
from agentsd.contracts.runs import Run
from agentsd.server.http import error_response, json_response, read_body
from agentsd.server.intake import Intake
from agentsd.service.daemon import Daemon
from agentsd.triggers.senders import Delivery


def hook_routes(daemon: Daemon) -> list[Route]:
    async def hook(request: Request) -> Response:
        query = request.query_params if request.scope["query_string"] else {}
        delivery = Delivery(await read_body(request), dict(request.headers.items()), query)
        outcome, greeting, wait = await daemon.webhooks.deliver(request.path_params["name"], delivery)
        if greeting is not None:
            return json_response(greeting)
        if wait and outcome.run:
            with suppress(TimeoutError, NotFound):
                async with asyncio.timeout(wait):
                    run = await daemon.platform.runs.finish(outcome.run)
                if run.ended_at:
                    return _output(run)
            return json_response(outcome, 202)
        return json_response(outcome)  # Slack and Linear take any other status for a failure

    intake = Intake(lambda: daemon.platform.core.engine.draining)  # its own, so strangers cannot fill the API's
    return [Route("/hooks/{name}", hook, methods=["POST"], middleware=intake.middleware)]


def _output(run: Run) -> Response:
    """A sender is not told why a run failed."""
    headers = {"X-Run-Id": run.id, "X-Content-Type-Options": "nosniff"}
    if run.status != "succeeded":
        return error_response(500, f"the run {run.id} did not succeed", headers)
    if isinstance(run.output, str):
        return PlainTextResponse(run.output, 200, headers)
    return json_response(run.output, 200, headers)
