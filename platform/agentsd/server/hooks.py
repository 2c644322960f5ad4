"""`/hooks/NAME`."""

import asyncio
from contextlib import suppress

from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from agentsd.contracts.errors import NotFound
from agentsd.contracts.runs import Run
from agentsd.server.http import error_response, headers_of, json_response, read_body
from agentsd.server.intake import Intake
from agentsd.service.daemon import Daemon
from agentsd.service.who import current_trace
from agentsd.triggers.senders import Delivery


def hook_routes(daemon: Daemon) -> list[Route]:
    intake = Intake(lambda: daemon.platform.core.engine.draining)  # its own, so strangers cannot fill the API's
    return [Route("/hooks/{name}", _Hook(daemon), methods=["POST"], middleware=intake.middleware)]


class _Hook:
    """An ASGI app, which Starlette wraps in fewer layers than a function."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        query = request.query_params if scope["query_string"] else {}
        delivery = Delivery(await read_body(request), headers_of(scope), query)
        name = scope["path_params"]["name"]
        outcome, greeting, wait = await self._daemon.webhooks.deliver(name, delivery, current_trace())
        if greeting is not None:
            response = json_response(greeting)
        elif wait and outcome.run:
            response = await self._ending(outcome.run, wait) or json_response(outcome, 202)
        else:
            response = json_response(outcome)  # Slack and Linear take any other status for a failure
        await response(scope, receive, send)

    async def _ending(self, run_id: str, wait: float) -> Response | None:
        with suppress(TimeoutError, NotFound):
            async with asyncio.timeout(wait):
                run = await self._daemon.platform.runs.finish(run_id)
            if run.ended_at:
                return _output(run)
        return None


def _output(run: Run) -> Response:
    """A sender is not told why a run failed."""
    headers = {"X-Run-Id": run.id, "X-Content-Type-Options": "nosniff"}
    if run.status != "succeeded":
        return error_response(500, f"the run {run.id} did not succeed", headers)
    if isinstance(run.output, str):
        return PlainTextResponse(run.output, 200, headers)
    return json_response(run.output, 200, headers)
