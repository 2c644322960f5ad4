"""The dashboard's cookie, and the guard against a page elsewhere making use of it."""

import hmac

from starlette.requests import HTTPConnection
from starlette.responses import Response

from agentsd.contracts.errors import Forbidden
from agentsd.service.sessions import SESSION_SECONDS, cookie_of

PROOF_HEADER = "x-session-proof"


def _name(connection: HTTPConnection) -> str:
    """Cookies know no ports, so two servers on one host would sign each other out."""
    port = connection.headers.get("host", "").rpartition(":")[2]
    return f"agentsd_{port}" if port.isascii() and port.isdigit() else "agentsd"


def read(connection: HTTPConnection) -> str:
    return connection.cookies.get(_name(connection), "")


def write(connection: HTTPConnection, response: Response, cookie: str) -> None:
    """An empty one is deleted. TLS ends at a proxy, so it is the browser's `Origin` that tells of it."""
    headers = connection.headers
    secure = headers.get("origin", "").startswith("https:") or headers.get("x-forwarded-proto") == "https"
    age = SESSION_SECONDS if cookie else 0
    response.set_cookie(_name(connection), cookie, age, secure=secure, httponly=True, samesite="lax")


def refuse_other_origins(connection: HTTPConnection) -> None:
    """Another origin may link here, and do nothing else. Another port of this host is the same site, but not this."""
    headers = connection.headers
    followed_a_link = connection.scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
    if headers.get("sec-fetch-site", "none") not in ("same-origin", "none") and not followed_a_link:
        raise Forbidden("a page of another origin may not use the dashboard's session")


def is_proven(connection: HTTPConnection, cookie: str) -> bool:
    """A server on another port of this host is sent the cookie too, so the cookie alone is good for nothing."""
    return hmac.compare_digest(cookie_of(connection.headers.get(PROOF_HEADER, "")), cookie)
