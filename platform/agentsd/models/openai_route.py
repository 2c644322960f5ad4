"""The direct route: `openai/…` models need no translation, so their JSON is posted as it is.

The openai SDK would double the cost of a call, and add a third of a second to each command that makes one.
"""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, suppress
from functools import cache, cached_property
from urllib.parse import quote
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2
from yarl import URL

from agentsd.contracts.errors import Failure, Fault, reason_of
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject, as_text, encode
from agentsd.manifests.model import Model
from agentsd.models.providers import endpoint
from agentsd.models.routes import Task, Transient, WrongApi, status_failure

_OPENAI = "https://api.openai.com/v1"
_PATHS: Mapping[Task | None, str] = {
    None: "chat/completions",
    "embedding": "embeddings",
    "speech": "audio/speech",
    "transcription": "audio/transcriptions",
    "image": "images/generations",
}
_CONNECT = 10.0
_KEEP_ALIVE = 4.0
"""Under the five seconds after which local servers close an idle connection."""
_LINGER = 0.1
"""A connection is used again only if its answer ends this soon after `[DONE]`."""


class OpenAIRoute:
    def __init__(self, secrets: SecretSource) -> None:
        self._secrets = secrets
        self._tls = httpx2.create_ssl_context()
        self._proxy = cache(_proxy)

    @cached_property
    def _http(self) -> aiohttp.ClientSession:
        """It serves every address, so it keeps no cookies, and takes no passwords from ~/.netrc."""
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=_KEEP_ALIVE),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(sock_connect=_CONNECT),
            headers={"Accept": "application/json", "User-Agent": "agentsd"},
        )

    async def send(self, model: Model, body: JsonObject, trace: Mapping[str, str]) -> AsyncGenerator[Json, None]:
        async with self._post(model, None, body, trace) as response:
            if not body.get("stream"):
                yield _parsed(await response.read())
                return
            async with aclosing(_events(response)) as events:
                async for data in events:
                    yield _parsed(data)
            with suppress(TimeoutError, aiohttp.ClientError):
                async with asyncio.timeout(_LINGER):
                    await response.content.wait_eof()

    async def perform(self, model: Model, task: Task, body: JsonObject, trace: Mapping[str, str]) -> Json:
        async with self._post(model, task, body, trace) as response:
            return await response.read() if task == "speech" else _parsed(await response.read())

    async def aclose(self) -> None:
        await self._http.close()

    @asynccontextmanager
    async def _post(
        self, model: Model, task: Task | None, body: JsonObject, trace: Mapping[str, str]
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        base_url, key = endpoint(model, "openai", self._secrets)
        payload = _payload(model, body, at_openai=task is None and base_url in (None, _OPENAI))
        headers = self._headers(model, key, trace)
        try:
            url = URL(f"{(base_url or _OPENAI).rstrip('/')}/{_PATHS[task]}")
            proxy = self._proxy(url.origin())
            content = _form(payload) if task == "transcription" else aiohttp.JsonPayload(payload, dumps=encode)
            async with self._http.post(url, data=content, headers=headers, proxy=proxy, allow_redirects=False) as reply:
                if reply.status >= 300:
                    raise await _refusal(reply)
                yield reply
        # The texts of these two errors hold the address of the proxy, with its password.
        except aiohttp.InvalidURL:
            raise Failure("the address is not valid, or that of the proxy is not", Fault.INVALID) from None
        except aiohttp.ClientResponseError as error:
            raise Transient(f"the connection to {url.host} failed: {error.status} {error.message}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise Transient(f"the connection to {url.host} failed: {reason_of(error)}") from None
        except ValueError as error:
            raise Failure(f"the request is not valid: {error}", Fault.INVALID) from None

    def _headers(self, model: Model, key: str | None, trace: Mapping[str, str]) -> dict[str, str]:
        headers = {**trace, "Authorization": f"Bearer {key}"} if key else dict(trace)
        if not model.base_url:
            for header, name in (("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")):
                if value := self._secrets.setting(name):
                    headers[header] = value
        return headers


def _proxy(origin: URL) -> str | None:
    named = {} if proxy_bypass(origin.host_port_subcomponent or "") else getproxies()
    address = named.get(origin.scheme) or named.get("all")
    return f"http://{address}" if address and "://" not in address else address


def _payload(model: Model, body: JsonObject, *, at_openai: bool) -> JsonObject:
    payload: JsonObject = body | {"model": model.model.removeprefix("openai/")}
    if isinstance(payload.get("extra_body"), dict):
        payload = payload.pop("extra_body") | payload
    # OpenAI's reasoning models refuse the older name, and many compatible servers know no other.
    if at_openai and "max_tokens" in payload:
        payload.setdefault("max_completion_tokens", payload.pop("max_tokens"))
    return payload


def _form(payload: JsonObject) -> aiohttp.FormData:
    name, recording, media_type = payload.pop("file")
    fields = [field for key, value in payload.items() for field in _fields(key, value)]
    form = aiohttp.FormData(fields, quote_fields=False)
    form.add_field("file", recording, filename=quote(name), content_type=media_type)
    return form


def _fields(name: str, value: Json) -> Iterator[tuple[str, str]]:
    """OpenAI reads a list in a form as `name[]`, and an object as `name[key]`."""
    if isinstance(value, dict):
        for key, part in value.items():
            yield from _fields(f"{name}[{key}]", part)
    elif isinstance(value, list):
        for part in value:
            yield from _fields(f"{name}[]", part)
    elif value is not None:
        yield name, as_text(value)


async def _events(response: aiohttp.ClientResponse) -> AsyncGenerator[str, None]:
    """aiohttp reads no server-sent events, and httpx2 reads them only from a response of its own."""
    headers, request = {"content-type": "text/event-stream"}, httpx2.Request("POST", "")
    stream = httpx2.Response(200, headers=headers, content=response.content.iter_any(), request=request)
    async for event in httpx2.EventSource(stream, max_event_size=None):
        if event.data.startswith("[DONE]"):
            return
        if event.data:
            yield event.data


def _parsed(text: str | bytes) -> Json:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Transient(f"the answer is not JSON: {error}") from None


async def _refusal(response: aiohttp.ClientResponse) -> Failure:
    said: Json = (await response.text(errors="replace")).strip()
    with suppress(Transient):
        said = _parsed(said)
    for key in ("error", "message"):
        said = said.get(key, said) if isinstance(said, dict) else said
    detail = as_text(said or "")
    if response.status in (400, 404) and "v1/responses" in detail:
        return WrongApi(detail)
    return status_failure(response.status, detail, response.headers)
