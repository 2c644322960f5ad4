"""Every route needs the token, unless it is listed here. A new route is therefore closed by default."""

import hmac
import os

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.server.http import error_response

_OPEN = ("/healthz", "/readyz")
_VERIFIES_ITS_SENDER = "/hooks/"


class RequireToken:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app = app
        self._token = os.fsencode(token.strip())

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        app = self._app
        if not (scope["path"] in _OPEN or scope["path"].startswith(_VERIFIES_ITS_SENDER) or self._has_token(scope)):
            message = "send `Authorization: Bearer TOKEN`, with PLATFORM_TOKEN or else the text of .platform/token"
            app = error_response(401, message, {"WWW-Authenticate": "Bearer"})
        await app(scope, receive, send)

    def _has_token(self, scope: Scope) -> bool:
        scheme, _, token = Headers(scope=scope).get("authorization", "").partition(" ")
        return scheme.lower() == "bearer" and hmac.compare_digest(token.strip().encode("latin-1"), self._token)
