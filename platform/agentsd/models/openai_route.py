"""The direct route: `openai/…` models through the openai SDK, as JSON and without its response objects."""

import json
from collections.abc import AsyncGenerator, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx2
import openai

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject, as_text, encode
from agentsd.manifests.model import Model
from agentsd.models.providers import endpoint
from agentsd.models.routes import Task, Transient, WrongApi, classified, status_failure

_OPENAI = "https://api.openai.com/v1"
_PATHS: Mapping[Task, str] = {
    "embedding": "embeddings",
    "speech": "audio/speech",
    "transcription": "audio/transcriptions",
    "image": "images/generations",
}


class Client(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's own would carry what it finds in os.environ to every address."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "agentsd"}


class OpenAIRoute:
    def __init__(self, secrets: SecretSource) -> None:
        self._secrets = secrets
        http = openai.DefaultAioHttpClient(follow_redirects=False, limits=httpx2.Limits(max_connections=0))
        # One client serves every address: each request brings its own URL and key.
        self._client = Client(
            api_key="unused",
            base_url=_OPENAI,
            http_client=http,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),
        )

    async def send(self, model: Model, body: JsonObject, trace: Mapping[str, str]) -> AsyncGenerator[Json, None]:
        base_url, key = endpoint(model, "openai", self._secrets)
        url = f"{(base_url or _OPENAI).rstrip('/')}/chat/completions"
        content = encode(_payload(model, body, at_openai=base_url in (None, _OPENAI))).encode()
        options: openai.RequestOptions = {"headers": self._headers(model, key, trace), "security": {}}
        with _failures(url):
            if body.get("stream"):
                chunks = await self._client.post(
                    url,
                    cast_to=object,
                    content=content,
                    options=options,
                    stream=True,
                    stream_cls=openai.AsyncStream[object],
                )
                async with chunks:
                    async for chunk in chunks:
                        yield chunk
            else:
                response = await self._client.post(url, cast_to=httpx2.Response, content=content, options=options)
                yield json.loads(response.content)

    async def perform(self, model: Model, task: Task, body: JsonObject, trace: Mapping[str, str]) -> Json:
        base_url, key = endpoint(model, "openai", self._secrets)
        url = f"{(base_url or _OPENAI).rstrip('/')}/{_PATHS[task]}"
        payload, headers = _payload(model, body, at_openai=False), self._headers(model, key, trace)
        files = [("file", payload.pop("file"))] if task == "transcription" else None
        if files:
            headers["Content-Type"] = "multipart/form-data"
        with _failures(url):
            response = await self._client.post(
                url, cast_to=httpx2.Response, body=payload, files=files, options={"headers": headers, "security": {}}
            )
            return response.content if task == "speech" else json.loads(response.content)

    async def aclose(self) -> None:
        await self._client.close()

    def _headers(self, model: Model, key: str | None, trace: Mapping[str, str]) -> dict[str, str | openai.Omit]:
        headers: dict[str, str | openai.Omit] = {**trace, "Authorization": f"Bearer {key}" if key else openai.omit}
        if not model.base_url:
            for header, name in (("OpenAI-Organization", "OPENAI_ORG_ID"), ("OpenAI-Project", "OPENAI_PROJECT_ID")):
                if value := self._secrets.setting(name):
                    headers[header] = value
        return headers


@contextmanager
def _failures(url: str) -> Iterator[None]:
    try:
        yield
    except openai.APIStatusError as error:
        if error.status_code in (400, 404) and "v1/responses" in _detail(error):
            raise WrongApi(_detail(error)) from None
        raise status_failure(error.status_code, _detail(error), error.response.headers) from None
    except openai.APIConnectionError as error:
        raise Transient(f"the connection to {urlsplit(url).hostname} failed: {error.__cause__}") from None
    except openai.APIError as error:
        raise classified(500, f"the provider reported an error: {error.message}") from None
    except httpx2.InvalidURL as error:
        raise Failure(f"the address is not valid: {error}", Fault.INVALID) from None
    except (ValueError, RecursionError) as error:
        raise Transient(f"the answer is not JSON: {error}") from None


def _payload(model: Model, body: JsonObject, *, at_openai: bool) -> JsonObject:
    payload: JsonObject = body | {"model": model.model.removeprefix("openai/")}
    if isinstance(payload.get("extra_body"), dict):
        payload = payload.pop("extra_body") | payload
    # OpenAI's reasoning models refuse the older name, and many compatible servers know no other.
    if at_openai and "max_tokens" in payload:
        payload.setdefault("max_completion_tokens", payload.pop("max_tokens"))
    return payload


def _detail(error: openai.APIStatusError) -> str:
    return as_text(error.body.get("message", error.body) if isinstance(error.body, dict) else error.body or "")
