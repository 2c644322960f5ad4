"""Signing in with a token or a one-time link, and out."""

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from agentsd.api.errors import TooLarge, Unauthorized
from agentsd.contracts.errors import Forbidden
from agentsd.server import cookies
from agentsd.server.auth import SIGN_IN, good_token, keyring_of
from agentsd.server.dashboard.pages import render
from agentsd.server.http import json_response
from agentsd.service.sessions import cookie_of, new_secret

_LONGEST_SECRET = 4096


async def _form(request: Request) -> Response:
    """It also stands in for every page that is asked for without credentials, or with only the cookie."""
    if request.scope["raw_path"] == SIGN_IN.encode():
        return await render(request, "sign_in.html")
    if cookies.read(request) and cookies.PROOF_HEADER not in request.headers:
        return await render(request, "open.html")
    response = await render(request, "sign_in.html", 401)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


async def _sign_in(request: Request) -> Response:
    """The body is a token, or the secret of a link."""
    cookies.refuse_other_origins(request)
    keyring, body = keyring_of(request), b""
    async for chunk in request.stream():
        if len(body := body + chunk) > _LONGEST_SECRET:
            raise TooLarge("that is too long to be a token")
    secret = body.decode("latin-1").strip()
    token = keyring.links.take(secret) or await keyring.find(secret)
    if token is None or not keyring.is_good(token):
        raise Unauthorized("that token or link is unknown, was used or revoked, or has expired")
    keyring.sign_out(cookies.read(request))
    response = json_response({"proof": (proof := new_secret())})
    cookies.write(request, response, keyring.sessions.issue(token, cookie_of(proof)))
    return response


async def _sign_out(request: Request) -> Response:
    keyring_of(request).sign_out(cookies.read(request))
    cookies.write(request, response := Response(status_code=204), "")
    return response


async def _link(request: Request) -> Response:
    """The secret is in the fragment, which a browser sends to no server and puts in no Referer."""
    token = good_token(request)
    if token is None or not request.headers.get("authorization", "").lower().startswith("bearer "):
        raise Forbidden("a link is made with a bearer token, so that no session can outlive itself")
    return json_response({"path": f"{SIGN_IN}#link={keyring_of(request).links.issue(token)}"})


ROUTES = (
    Route(SIGN_IN, _form),
    Route(SIGN_IN, _sign_in, methods=["POST"]),
    Route("/ui/sign-out", _sign_out, methods=["POST"]),
    Route("/ui/links", _link, methods=["POST"]),
    Route("/ui/", RedirectResponse("/")),
)
