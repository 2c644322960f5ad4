"""`/hooks/NAME`."""

import asyncio
from contextlib import suppress

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.contracts.errors import AgentsdError, NotFound
from agentsd.contracts.runs import Run
from agentsd.server.http import error_response, handle_error, headers_of, json_response, read_body
from agentsd.server.intake import Intake
from agentsd.service.daemon import Daemon
from agentsd.service.who import current_trace
from agentsd.triggers.senders import Delivery

_PREFIX = "/hooks/"


class Hooks:
    """Takes deliveries, and passes all else on. Starlette's layers would add a twentieth to the cost of each."""

    def __init__(self, app: ASGIApp, daemon: Daemon) -> None:
        self._app = app
        self._daemon = daemon
        intake = Intake(lambda: daemon.platform.core.engine.draining)  # its own, so strangers cannot fill the API's
        self._metered = intake.around(self._serve)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_ours = scope["type"] == "http" and scope["path"].startswith(_PREFIX)
        await (self._metered if is_ours else self._app)(scope, receive, send)

    async def _serve(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            response = await self._answer(request, scope["path"].removeprefix(_PREFIX))
        except Exception as error:
            await (await handle_error(request, error))(scope, receive, send)
            if not isinstance(error, (AgentsdError, ClientDisconnect)):
                raise  # for the server to log
        else:
            await response(scope, receive, send)

    async def _answer(self, request: Request, name: str) -> Response:
        if request.method != "POST":
            return error_response(405, "Method Not Allowed", {"Allow": "POST"})
        query = request.query_params if request.scope["query_string"] else {}
        delivery = Delivery(await read_body(request), headers_of(request.scope), query)
        outcome, greeting, wait = await self._daemon.webhooks.deliver(name, delivery, current_trace())
        if greeting is not None:
            return json_response(greeting)
        if wait and outcome.run:
            with suppress(TimeoutError, NotFound):
                async with asyncio.timeout(wait):
                    run = await self._daemon.platform.runs.finish(outcome.run)
                if run.ended_at:
                    return _output(run)
            return json_response(outcome, 202)
        return json_response(outcome)  # Slack and Linear take any other status for a failure


def _output(run: Run) -> Response:
    """A sender is not told why a run failed."""
    headers = {"X-Run-Id": run.id, "X-Content-Type-Options": "nosniff"}
    if run.status != "succeeded":
        return error_response(500, f"the run {run.id} did not succeed", headers)
    if isinstance(run.output, str):
        return PlainTextResponse(run.output, 200, headers)
    return json_response(run.output, 200, headers)
