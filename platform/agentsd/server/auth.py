"""Every route needs the token, unless it is listed here. A new route is therefore closed by default."""

import hmac
import os

from starlette.datastructures import Headers
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.contracts.errors import Forbidden
from agentsd.server.http import error_response

_OPEN = ("/healthz", "/readyz")
_VERIFIES_ITS_SENDER = "/hooks/"


def holds(connection: HTTPConnection, scope: str) -> bool:
    """Whether the request has a token with this scope. It works on the routes that need none, too."""
    return bool(connection.scope["has_token"])


def require(connection: HTTPConnection, scope: str) -> None:
    if not holds(connection, scope):
        raise Forbidden(f"this needs a token with the scope `{scope}`")


class RequireToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = os.fsencode(token.strip())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app, scope["has_token"] = self._app, self._has_token(scope)
        if not (scope["path"] in _OPEN or scope["path"].startswith(_VERIFIES_ITS_SENDER) or scope["has_token"]):
            message = "send `Authorization: Bearer TOKEN`, with PLATFORM_TOKEN or else the text of .platform/token"
            app = error_response(401, message, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), self._token)
