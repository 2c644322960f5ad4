"""Every route needs a token, unless it is listed here. A new route is therefore closed by default."""

from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from agentsd.api.errors import Unauthorized
from agentsd.api.operation import PREFIX
from agentsd.contracts import tracing
from agentsd.contracts.errors import AgentsdError, Forbidden
from agentsd.server import cookies
from agentsd.server.http import handle_error, headers_of
from agentsd.service.keyring import Keyring
from agentsd.service.who import acting
from agentsd.store.tokens import Token

SIGN_IN, STATIC = "/ui/sign-in", "/ui/static/"

_OPEN = ("/healthz", "/readyz", SIGN_IN)
_VERIFIES_ITS_SENDER = "/hooks/"
_TOKEN, _KEYRING, _COOKIE = "agentsd.token", "agentsd.keyring", "agentsd.cookie"


def holds(connection: HTTPConnection, scope: str) -> bool:
    """Whether the request or WebSocket has a token with this scope. It works on the routes that need none, too.

    Each call checks afresh, with no query, so it is false from the moment that the token is revoked or expires.
    """
    token = good_token(connection)
    return token is not None and (scope in token.scopes or "admin" in token.scopes)


def require(connection: HTTPConnection, *scopes: str) -> None:
    """Any one of the scopes will do."""
    if not any(holds(connection, scope) for scope in scopes):
        if good_token(connection) is None:
            raise _refusal(sent=connection.scope[_TOKEN] is not None)
        raise Forbidden(f"this needs a token with the scope {' or '.join(f'`{scope}`' for scope in scopes)}")


async def until_revoked(connection: HTTPConnection) -> None:
    """Return when the connection's token is revoked or expires. Whatever stays open should then close."""
    if token := connection.scope[_TOKEN]:
        await connection.scope[_KEYRING].outlast(token, connection.scope.get(_COOKIE))


def keyring_of(connection: HTTPConnection) -> Keyring:
    keyring: Keyring = connection.scope[_KEYRING]
    return keyring


def good_token(connection: HTTPConnection) -> Token | None:
    token: Token | None = connection.scope[_TOKEN]
    return token if token and connection.scope[_KEYRING].is_good(token, connection.scope.get(_COOKIE)) else None


def _is_page(path: str) -> bool:
    return path == "/" or path.startswith("/ui/")


def _refusal(*, sent: bool) -> Unauthorized:
    if sent:
        return Unauthorized("the token is unknown, has expired, or was revoked")
    return Unauthorized("send `Authorization: Bearer TOKEN`, with PLATFORM_TOKEN or else the text of .platform/token")


class RequireToken:
    """Also carries out the request in the token's name, and gives every answer the request's `X-Request-Id`."""

    def __init__(self, app: ASGIApp, keyring: Keyring) -> None:
        self._app = app
        self._keyring = keyring

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        headers = headers_of(scope)
        trace = tracing.incoming(headers)
        if "x-request-id" in trace:
            send = _echoing(trace["x-request-id"], send)
        try:
            token = await self._admit(scope, headers)
        except AgentsdError as error:
            return await (await handle_error(HTTPConnection(scope), error))(scope, receive, send)
        scope[_TOKEN], scope[_KEYRING] = token, self._keyring
        with acting(token.name if token else "a sender with no token", trace):
            return await self._app(scope, receive, send)

    async def _admit(self, scope: Scope, headers: dict[str, str]) -> Token | None:
        path = scope["path"]
        if path.startswith(_VERIFIES_ITS_SENDER):
            return None
        scheme, _, secret = headers.get("authorization", "").partition(" ")
        bearer = scheme.lower() == "bearer"
        token = await self._keyring.find(secret.strip()) if bearer else await self._signed_in(scope)
        if token or path in _OPEN or path.startswith(STATIC):
            return token
        if not (_is_page(path) and scope.get("method") == "GET"):
            raise _refusal(sent=bearer)
        scope["path"] = SIGN_IN
        return None

    async def _signed_in(self, scope: Scope) -> Token | None:
        """A cookie opens the dashboard and the API, and never a WebSocket, which any site may ask a browser for."""
        path, connection = scope["path"], HTTPConnection(scope)
        if scope["type"] != "http" or not (_is_page(path) or path.startswith(f"{PREFIX}/")):
            return None
        if path == SIGN_IN and scope["method"] == "POST":
            return None
        cookie = cookies.read(connection)
        if not cookie or (token := await self._keyring.signed_in(cookie)) is None:
            return None
        cookies.refuse_other_origins(connection)
        if not cookies.is_proven(connection, cookie):
            return None
        scope[_COOKIE] = cookie
        return token


def _echoing(request_id: str, send: Send) -> Send:
    async def echo(message: Message) -> None:
        if message["type"] == "http.response.start":
            message["headers"] = [*message.get("headers", ()), (b"x-request-id", request_id.encode("latin-1"))]
        await send(message)

    return echo
