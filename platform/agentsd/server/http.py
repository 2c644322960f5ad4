"""What every route shares: JSON in and out, one shape for errors, and the limit on a body."""

from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from agentsd.contracts.errors import AgentsdError, Conflict, Forbidden, InvalidInput, NotFound, Overloaded, StoreError
from agentsd.contracts.values import encode, parse
from agentsd.triggers.webhooks import Unverified

MAX_BODY_BYTES = 25 << 20

_T = TypeVar("_T")
_STATUSES = {
    InvalidInput: 400,
    Unverified: 401,
    Forbidden: 403,
    NotFound: 404,
    Overloaded: 429,
    Conflict: 409,
    StoreError: 503,
}
_CODES = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    409: "conflict",
    413: "too_large",
    429: "overloaded",
    503: "unavailable",
}


def json_response(content: object, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(encode(content), status, headers, "application/json")


def error_response(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    return json_response({"error": {"code": _CODES.get(status, "error"), "message": message}}, status, headers)


async def handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_response(error.status_code, error.detail, dict(error.headers or {}))
    status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 400)
    if status == 503:  # its message names files of this machine, and a webhook's sender is a stranger
        return error_response(status, "the store is unavailable; the server's log says why", {"Retry-After": "5"})
    return error_response(status, str(error), {"Retry-After": "1"} if status == 429 else None)


HANDLED = (AgentsdError, HTTPException, ClientDisconnect)


async def read_body(request: Request) -> bytes:
    too_large = HTTPException(413, f"a body has at most {MAX_BODY_BYTES >> 20} MiB")
    if int(request.headers.get("content-length") or 0) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


async def read_json(request: Request, shape: type[_T]) -> _T:
    return _convert(parse(await read_body(request) or "{}"), shape, strict=True)


def read_query(request: Request, shape: type[_T]) -> _T:
    return _convert(dict(request.query_params), shape, strict=False)


def _convert(value: object, shape: type[_T], *, strict: bool) -> _T:
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        raise InvalidInput(str(error)) from None
