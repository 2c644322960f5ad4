"""Errors in OpenAI's shape, whichever layer they come from."""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsd.contracts.values import JsonObject, decode
from agentsd.server.http import json_response

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_CODES = {"unauthorized": "invalid_api_key", "overloaded": "rate_limit_exceeded"}
_NOTHING_BEGAN = (408, 429)


def openai_error(status: int, code: str, message: str) -> JsonObject:
    kind = _TYPES.get(status, "server_error" if status >= 500 else "invalid_request_error")
    return {"error": {"message": message, "type": kind, "param": None, "code": _CODES.get(code, code)}}


def in_openai_shape(app: ASGIApp) -> ASGIApp:
    """OpenAI's clients repeat a request after 409 and 5xx, which would be a second run. A header tells them not to."""

    async def reshaping(scope: Scope, receive: Receive, send: Send) -> None:
        if not scope["path"].startswith("/v1/"):
            return await app(scope, receive, send)
        start: Message = {}

        async def reshape(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] >= 400:
                return start.update(message)
            if not start:
                return await send(message)
            status, problem = start["status"], decode(message["body"].decode())["error"]
            headers = {"x-should-retry": "true" if status in _NOTHING_BEGAN else "false"}
            response = json_response(openai_error(status, problem["code"], problem["message"]), status, headers)
            response.raw_headers += [it for it in start["headers"] if not it[0].startswith(b"content-")]
            return await response(scope, receive, send)

        return await app(scope, receive, reshape)

    return reshaping
