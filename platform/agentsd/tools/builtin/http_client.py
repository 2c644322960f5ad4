"""Sends a request, follows its redirects past the grants, and says what a failure may have changed."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

import aiohttp

from agentsd.contracts.errors import Failure, InvalidInput, OutcomeUnknown, ToolError, reason_of
from agentsd.contracts.values import Json, JsonObject, as_text, parse
from agentsd.policy.addresses import host_of
from agentsd.tools.builtin.http_connector import Connector, Passage
from agentsd.tools.builtin.http_request import Request

_GATEWAY_GAVE_UP = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)
MAX_RESPONSE = 10 * 2**20
MAX_DOWNLOAD = 25 * 2**20
MAX_REDIRECTS = 10
_CONNECT_TIMEOUT = 20.0
_EXCERPT = 1000
_PARSED_IN_PLACE = 256 << 10
_REDIRECTS = frozenset({301, 302, 303, 307, 308})


class NoAnswer(ToolError):
    """The connection could not be made, or was lost."""


class Client:
    """A pool of connections. It keeps no cookies, and takes no proxy or credentials from the environment."""

    def __init__(self) -> None:
        self._connector = Connector()
        self._session = aiohttp.ClientSession(
            connector=self._connector,
            cookie_jar=aiohttp.DummyCookieJar(),
            trust_env=False,
            headers={"User-Agent": "agentsd"},
            timeout=aiohttp.ClientTimeout(total=None, connect=_CONNECT_TIMEOUT),
        )

    async def aclose(self) -> None:
        await self._session.close()

    async def send(self, request: Request, check_url: Callable[[str], bool], *, check: bool = True) -> JsonObject:
        """The final response, as `{status, headers, body}`. The caller limits the time, by cancelling.

        `check_url` sees every URL before it is requested, as `CallContext.check_url` does.
        """
        last, response = await self.fetch(request, check_url)
        if check and response["status"] >= HTTPStatus.BAD_REQUEST:
            raise refusal(request, last, response)
        return response

    async def fetch(self, request: Request, check_url: Callable[[str], bool]) -> tuple[Request, JsonObject]:
        """The request that redirects led to, and its response, whatever the status."""
        passages: list[Passage] = []
        try:
            return await self._follow(request, check_url, passages)
        except Failure as failure:
            if request.writes and passages and passages[0].connected:
                raise OutcomeUnknown(f"{request} was sent and may have taken effect, but: {failure}") from None
            raise

    async def _follow(
        self, request: Request, check_url: Callable[[str], bool], passages: list[Passage]
    ) -> tuple[Request, JsonObject]:
        for _ in range(MAX_REDIRECTS + 1):
            url = str(request.url)
            passages.append(Passage(host_of(url), named=check_url(url), once=request.writes))
            answer = await self._exchange(request, passages[-1])
            if not isinstance(answer, Request):
                return request, answer
            request = answer
        raise ToolError(f"gave up at {request}, after {MAX_REDIRECTS} redirects")

    async def _exchange(self, request: Request, passage: Passage) -> Request | JsonObject:
        """The response, or the request that it redirects to."""
        token = self._connector.passage.set(passage)
        try:
            async with self._session.request(
                request.method,
                request.url,
                params=request.query,
                headers=request.headers,
                data=request.body,
                allow_redirects=False,
            ) as response:
                if response.status in _REDIRECTS and "location" in response.headers:
                    return request.redirected(response.status, response.headers["location"])
                if request.raw:
                    described = {"media_type": response.content_type, "charset": response.charset}
                    return {"status": response.status, "body": bytes(await _read(response, MAX_DOWNLOAD)), **described}
                return {"status": response.status, "headers": _headers(response), "body": await _body(response)}
        except (aiohttp.ClientConnectionError, OSError) as error:
            raise NoAnswer(f"{request} failed: {_reason(error)}") from None
        except (aiohttp.ClientError, ValueError, LookupError) as error:
            raise ToolError(f"{request} failed: {_reason(error)}") from None
        finally:
            self._connector.passage.reset(token)


def refusal(request: Request, last: Request, response: JsonObject) -> Failure:
    """The failure that a response with a bad status stands for. `last` is the request that it answers."""
    problem = f"{last} answered {response['status']}{_excerpt(response['body'])}"
    # Neither a gateway that gave up nor the page that a write led to says that the write was refused.
    if request.writes and (response["status"] in _GATEWAY_GAVE_UP or not last.writes):
        return OutcomeUnknown(f"{request} was sent and may have taken effect, but: {problem}")
    return ToolError(problem)


def _headers(response: aiohttp.ClientResponse) -> dict[str, str]:
    return {name.lower(): ", ".join(response.headers.getall(name)) for name in response.headers}


async def _read(response: aiohttp.ClientResponse, most: int) -> bytearray:
    data = bytearray()
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > most:
            raise ValueError(f"the response is larger than {most >> 20} MiB")
    return data


async def _body(response: aiohttp.ClientResponse) -> Json:
    data = await _read(response, MAX_RESPONSE)
    charset = response.charset or "utf-8"
    if "punycode" in charset.lower():
        # Python knows this codec, and takes quadratic time over it.
        raise LookupError(f"unknown encoding: {charset}")
    text = data.decode(charset, "replace")
    if not response.content_type.endswith(("/json", "+json")):
        return text
    try:
        return await asyncio.to_thread(parse, text) if len(text) > _PARSED_IN_PLACE else parse(text)
    except InvalidInput:
        return text


def _reason(error: Exception) -> str:
    """The error in words. Some of aiohttp's own messages hold the whole URL, query included."""
    if isinstance(error, TimeoutError):
        return "the connection timed out"
    if isinstance(error, aiohttp.ClientResponseError):
        return f"the response is malformed: {error.message}"
    return reason_of(error)


def _excerpt(body: Json) -> str:
    text = as_text(body).strip()
    return text and f": {text[:_EXCERPT]}{'…' if len(text) > _EXCERPT else ''}"
