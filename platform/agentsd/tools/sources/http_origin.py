"""One call's dealings with a Toolset's origin: who gets the secret, and how long rate limits are waited for."""

import asyncio
import time
from base64 import b64encode
from email.utils import mktime_tz, parsedate_tz
from http import HTTPStatus
from urllib.parse import unquote, unquote_plus

from msgspec.structs import replace
from yarl import URL

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import Json, JsonObject, decode, encode
from agentsd.manifests.sources.http import HttpSource
from agentsd.policy.addresses import host_of
from agentsd.supplies import Supplies
from agentsd.tools.builtin.http import client
from agentsd.tools.builtin.http_client import NoAnswer, refusal
from agentsd.tools.builtin.http_request import Request, origin_of
from agentsd.tools.sources.opened import Unreachable

_MAX_WAITS = 3
_SHORTEST_TOKEN = 16
_OVERLOADED = 529
_DOWN = (HTTPStatus.BAD_GATEWAY, HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.GATEWAY_TIMEOUT)


class RateLimited(ToolError):
    """The service asks for a longer pause than a call may take."""


class Origin:
    def __init__(self, source: HttpSource, secret: str, supplies: Supplies, patience: float) -> None:
        self._client = supplies.shared(client)
        self._secrets = supplies.secrets
        self._patience = patience
        self._headers: dict[str, str] = {}
        self._query: dict[str, str] = {}
        self._credentials = [secret] if secret else []
        """The secret, and the other forms in which it is sent."""
        auth = source.auth
        self.base = Request.build("GET", source.base_url, {}, {}, None).url if source.base_url else self._within(secret)
        if auth and auth.type == "query":
            self._query[str(auth.name)] = secret
        elif auth and auth.type != "url":
            if auth.type == "basic":
                secret = b64encode((secret if auth.user is None else f"{auth.user}:{secret}").encode()).decode()
                self._credentials.append(secret)
            prefix = {"bearer": "Bearer", "basic": "Basic"}.get(auth.type, auth.prefix)
            headers = {auth.name or "authorization": f"{prefix.strip()} {secret}".strip()}
            self._headers = dict(Request.build("GET", str(self.base), {}, headers, None).headers)
        for credential in self._credentials:
            self._secrets.hide(credential)

    def _within(self, secret: str) -> URL:
        """The URL that a secret is. Its path and query are credentials, each long part of them too."""
        try:
            url = Request.build("GET", secret, {}, {}, None).url
        except Failure:
            raise Failure("the Toolset's secret must be a whole http or https URL", Fault.INVALID) from None
        tokens = (it for it in (*url.parts, *url.query.values()) if len(it) >= _SHORTEST_TOKEN and not it.isdigit())
        self._credentials += [url.raw_path, *tokens] if len(url.raw_path) >= _SHORTEST_TOKEN else tokens
        return url

    async def send(self, request: Request) -> JsonObject:
        """A response with a status of success."""
        if origin_of(request.url) != origin_of(self.base):
            raise ToolError(f"the next page is at {request.url.origin()}, which is not this Toolset's address")
        if self._query:
            query = [pair for pair in request.query if pair[0] not in self._query]
            request = replace(request, url=request.url.without_query_params(*self._query))
            request = replace(request, query=[*query, *self._query.items()])
        request = replace(request, headers={**request.headers, **self._headers})
        try:
            last, response = await self._when_allowed(request)
        except NoAnswer as failure:
            raise Unreachable(failure.message) from None
        if response["status"] < HTTPStatus.MULTIPLE_CHOICES:
            return response
        failed = refusal(request, last, response)
        raise Unreachable(failed.message) if response["status"] in _DOWN and failed.fault is Fault.ERROR else failed

    async def _when_allowed(self, request: Request) -> tuple[Request, JsonObject]:
        waits = 0
        while True:
            last, response = await self._client.fetch(request, self._check_url)
            # Later the body may be cut or reshaped, and a part of a secret would not be recognised.
            text = encode(response["body"])
            if (masked := self._secrets.mask_json(text)) != text:
                response["body"] = decode(masked)
            pause = pause_asked(response, waits, time.time())
            if pause is None or last.writes != request.writes:  # the write was taken, and only its receipt is limited
                return last, response
            if pause > self._patience or waits == _MAX_WAITS:
                when = "later" if _pause_named(response, time.time()) is None else f"in {pause:.0f}s"
                raise RateLimited(f"rate limited; try again {when}: {refusal(request, last, response)}")
            self._patience -= pause
            waits += 1
            await asyncio.sleep(pause)

    def _check_url(self, url: str) -> bool:
        """A redirect to elsewhere loses the request's own credentials, but the service may have put them in the URL."""
        is_foreign = origin_of(URL(url)) != origin_of(self.base)
        if is_foreign and any(it in text for it in self._credentials for text in (unquote(url), unquote_plus(url))):
            raise Failure(f"a redirect would take the Toolset's secret to {host_of(url)}", Fault.DENIED)
        return host_of(url) == host_of(str(self.base))


def pause_asked(response: JsonObject, waits: int, now: float) -> float | None:
    """How long to wait, if the response says that the request was turned away for coming too soon."""
    status, asked = response["status"], _pause_named(response, now)
    if status == HTTPStatus.TOO_MANY_REQUESTS or _is_graphql_limit(response["body"]):
        return float(2**waits) if asked is None else asked
    return asked if status in (HTTPStatus.FORBIDDEN, _OVERLOADED) else None


def _pause_named(response: JsonObject, now: float) -> float | None:
    """Linear's own reset headers are not read: its allowance refills steadily, long before the window ends."""
    headers = response["headers"]
    named = _seconds(headers.get("retry-after", ""), now)
    if named is None and headers.get("x-ratelimit-remaining") == "0":
        return _seconds(headers.get("x-ratelimit-reset", ""), now)
    return named


def _is_graphql_limit(body: Json) -> bool:
    """Linear says it so, with status 400. With any data, a part of the request was carried out."""
    match body:
        case {"errors": [{"extensions": {"code": "RATELIMITED"}}, *_]}:
            return not body.get("data")
    return False


def _seconds(text: str, now: float) -> float | None:
    """From seconds to wait, seconds since 1970, or an HTTP date."""
    try:
        number = mktime_tz(date) if (date := parsedate_tz(text)) else float(text)
    except (ValueError, OverflowError):
        return None
    return max(0.0, number - now if number > 1e9 else number)
