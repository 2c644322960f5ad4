"""What every route shares: JSON in and out, one shape for errors, and the limit on a body."""

import asyncio
from functools import partial

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection, Request
from starlette.responses import Response
from starlette.types import Scope

from agentsd.api.errors import CODES, STATUSES, Problem, Refusal, TooLarge
from agentsd.api.operation import MAX_BODY_BYTES as MAX_BODY_BYTES
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.values import Json, encode
from agentsd.manifests.diagnostics import ProjectError
from agentsd.triggers.crowding import parse_sent
from agentsd.triggers.webhooks import READ_IN_PLACE, Unverified

HANDLED = (AgentsdError, HTTPException, ClientDisconnect, Exception)

_DECODED = "agentsd.headers"
_STATUSES: dict[type[AgentsdError], int] = {Unverified: 401, **STATUSES}
_MESSAGES = {  # the error's own may name files of this machine, and a webhook's sender is a stranger
    500: "the server met a fault of its own; its log says what",
    503: "the store is unavailable; the server's log says why",
}
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "1"},
    503: {"Retry-After": "5"},
}


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode(content), status, headers, "application/json")


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return json_response(Refusal(Problem(CODES.get(status, "invalid"), message)), status, headers)


def refusal_of(error: Exception) -> tuple[int, Refusal]:
    usual = 400 if isinstance(error, (AgentsdError, ClientDisconnect)) else 500
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), usual)
    diagnostics = error.diagnostics if isinstance(error, ProjectError) else []
    message = _MESSAGES.get(status) or ("the files have errors" if diagnostics else str(error))
    return status, Refusal(Problem(CODES[status], message, diagnostics))


async def handle_error(connection: HTTPConnection, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, dict(error.headers or {}))
    status, refusal = refusal_of(error)
    return json_response(refusal, status, _HEADERS.get(status))


def headers_of(scope: Scope) -> dict[str, str]:
    """They are decoded once, for all the layers."""
    if _DECODED not in scope:
        scope[_DECODED] = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope["headers"]}
    headers: dict[str, str] = scope[_DECODED]
    return headers


async def read_body(request: Request) -> bytes:
    body, more = bytearray(), True
    _check_size(int(headers_of(request.scope).get("content-length") or 0))
    while more:
        message = await request.receive()
        if message["type"] == "http.disconnect":
            raise ClientDisconnect
        body += message.get("body", b"")
        more = message.get("more_body", False)
        _check_size(len(body))
    return bytes(body)


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise TooLarge(f"a body has at most {MAX_BODY_BYTES >> 20} MiB")


async def parse_body(body: bytes, most_values: int | None = None) -> Json:
    read = partial(parse_sent, body, most_values)
    return read() if len(body) <= READ_IN_PLACE else await asyncio.to_thread(read)
