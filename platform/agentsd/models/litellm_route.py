"""The route to every provider that needs translation, through litellm."""

import base64
import io
import logging
import os
import re
import wave
from collections.abc import AsyncGenerator, Mapping
from datetime import datetime
from functools import cache, partial
from typing import Any
from uuid import uuid4

import httpx
import openai

from agentsd.contracts import tracing
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import Json, JsonObject, plain
from agentsd.manifests.model import Model
from agentsd.models.providers import Endpoint, endpoint
from agentsd.models.reply import BROKEN_OFF
from agentsd.models.routes import Task, Transient, Unfit, classified, status_failure

# litellm reads these as it is imported. Without the first two it fetches a price list and loads a .env of its own
# choice. The third makes OpenAI-compatible providers use the HTTP client that they are given.
os.environ.update(
    LITELLM_OFFLINE_MODE="true", LITELLM_MODE="PRODUCTION", EXPERIMENTAL_OPENAI_BASE_LLM_HTTP_HANDLER="true"
)

import litellm
from litellm.constants import openai_compatible_providers
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.litellm_core_utils.litellm_logging import Logging
from litellm.llms.azure.common_utils import BaseAzureLLM
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler
from litellm.llms.ollama.common_utils import OllamaModelInfo
from litellm.types.utils import StreamingChoices

_PROTOCOL_HEADER = re.compile(r"host|connection|user-agent|(accept|content-|x-stainless-).*|.*-(version|beta)")

# Given a key, these providers look for no other credential. The rest log in by themselves, with the machine's.
_KEYED_PROVIDERS = frozenset(
    {
        "anthropic",
        "azure",
        "bedrock",
        "cohere_chat",
        "gemini",
        "mistral",
        "ollama",
        "ollama_chat",
        "openai",
        "openrouter",
    }
    | set(openai_compatible_providers) - {"chatgpt", "github_copilot"}
)

_FUNCTIONS: Mapping[Task, str] = {
    "embedding": "aembedding",
    "speech": "aspeech",
    "transcription": "atranscription",
    "image": "aimage_generation",
}
_EMBED_THROUGH_SDK = ("fireworks_ai", "litellm_proxy", "mistral", "nebius", "nvidia_nim", "together_ai", "wandb")


class LitellmRoute:
    def __init__(self, secrets: SecretSource) -> None:
        self._secrets = secrets
        self._clients: dict[Endpoint | None, AsyncHTTPHandler] = {}
        _adjust_litellm()

    async def send(self, model: Model, body: JsonObject, trace: Mapping[str, str]) -> AsyncGenerator[Json, None]:
        try:
            # litellm edits the messages that it is given, so it gets a copy.
            call = plain(body) | self._routing(model, trace)
            answer = await litellm.acompletion(**call, litellm_logging_obj=_Unrecorded(call))
            if not body.get("stream"):
                yield answer.model_dump(warnings=False)
                return
            try:
                async for chunk in answer:
                    yield _with_stated_usage(chunk.model_dump(warnings=False), answer.chunks)
                # For some providers litellm ends a stream that was cut short with a "stop" of its own.
                if not (answer.received_finish_reason or answer.intermittent_finish_reason):
                    raise Transient("the answer ended before the model had finished")
            finally:
                await answer.aclose()
        except Failure:
            raise
        except Exception as error:
            raise _failure(error) from None

    async def perform(self, model: Model, task: Task, body: JsonObject, trace: Mapping[str, str]) -> Json:
        try:
            routing, provider = self._routing(model, trace), _provider(model.model)
            if (provider, task) == ("gemini", "speech"):
                return await _gemini_speech(body, routing)
            if _through_sdk(provider, task):
                routing["client"] = _sdk_client(routing)
            answer = await getattr(litellm, _FUNCTIONS[task])(**body | routing)
            return answer.content if task == "speech" else answer.model_dump(warnings=False)
        except Failure:
            raise
        except Exception as error:
            raise _failure(error) from None

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].client.aclose()

    def _routing(self, model: Model, trace: Mapping[str, str]) -> dict[str, Any]:
        provider = _provider(model.model)
        if model.base_url and provider not in _KEYED_PROVIDERS:
            raise Failure(
                f"`base_url` cannot be used with {provider}, which might send it this machine's credentials",
                Fault.INVALID,
            )
        target = endpoint(model, provider, self._secrets)
        handler = self._client(target if model.base_url else None)
        routing: dict[str, Any] = {
            "model": model.model,
            "api_base": target.url,
            # With no key at all, litellm would look for one in os.environ.
            "api_key": target.key or ("none" if model.base_url else None),
            "client": handler,
            "timeout": model.timeout + 1,
            "max_retries": 0,
            "num_retries": 0,
        }
        if trace:
            routing["extra_headers"] = dict(trace)
        if provider == "azure":
            routing["api_version"] = self._secrets.setting("AZURE_API_VERSION") or litellm.AZURE_DEFAULT_API_VERSION
            routing["client"] = _azure_client(routing, handler)
        elif provider == "bedrock":
            routing["aws_region_name"] = model.params.get("aws_region_name") or self._secrets.setting("AWS_REGION_NAME")
            if not routing["api_key"]:
                names = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
                routing |= {name.lower(): self._secrets.get(name) for name in names}
        return routing

    def _client(self, declared: Endpoint | None) -> AsyncHTTPHandler:
        """The client for an address from a manifest, or with None the one for providers' own addresses."""
        if declared not in self._clients:
            hooks: dict[str, list[Any]] = {"request": [partial(_keep_only, declared.key)]} if declared else {}
            self._clients[declared] = AsyncHTTPHandler(follow_redirects=False, event_hooks=hooks)
        return self._clients[declared]


def _with_stated_usage(chunk: JsonObject, received: list[Any]) -> JsonObject:
    """litellm makes a stream's usage anew, without what OpenRouter says of its `cost`."""
    if chunk.get("usage"):
        for stated in (it.usage for it in received if hasattr(getattr(it, "usage", None), "is_byok")):
            chunk["usage"] |= stated.model_dump(include={"is_byok", "cost_details"})
    return chunk


class _SdkClient(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's own would carry what it finds in os.environ to every address."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "agentsd"}


class _Unrecorded(Logging):
    """litellm would price each call and make a record of it for its callbacks, which takes a quarter of its time."""

    def __init__(self, call: JsonObject) -> None:
        super().__init__(
            model=call["model"],
            messages=call["messages"],
            stream=bool(call.get("stream")),
            call_type="acompletion",
            start_time=datetime.now(),  # noqa: DTZ005  (litellm subtracts it from its own)
            litellm_call_id=str(uuid4()),
            function_id="",
            kwargs=call,
        )
        self.update_environment_variables(
            litellm_params={"api_base": ""},
            optional_params={},
            model=call["model"],
            stream_options=call.get("stream_options"),
        )

    def response_cost_calculator(self, *arguments: Any, **options: Any) -> None:
        pass

    def success_handler(self, *arguments: Any, **options: Any) -> None:
        pass

    async def async_success_handler(self, *arguments: Any, **options: Any) -> None:
        pass


@cache
def _adjust_litellm() -> None:
    # What it prints and logs is not masked.
    litellm.suppress_debug_info = True
    logging.getLogger("LiteLLM").disabled = True

    # It would ask Ollama about a model with a request that blocks the event loop, and may go to the usual address.
    for lookup in ("get_model_info", "look_up_model_info"):
        setattr(OllamaModelInfo, lookup, lambda *arguments, **options: None)

    # In a stream it would turn a provider's word for a reply that broke off into "stop", and leave no trace of it.
    construct: Any = StreamingChoices.__init__

    def checking(choice: StreamingChoices, finish_reason: str | None = None, *arguments: Any, **fields: Any) -> None:
        if finish_reason in BROKEN_OFF:
            raise Transient(f"the provider broke off its answer: {finish_reason}")
        construct(choice, finish_reason, *arguments, **fields)

    StreamingChoices.__init__ = checking  # type: ignore[method-assign, assignment]


async def _keep_only(key: str | None, request: httpx.Request) -> None:
    """Leave this key, and what the protocol and tracing need. Any other header may be a credential from os.environ."""
    for name, value in list(request.headers.items()):
        if not (_PROTOCOL_HEADER.fullmatch(name) or name in tracing.HEADERS or (key and value.endswith(key))):
            del request.headers[name]


def _provider(model_id: str) -> str:
    prefix, slash, _ = model_id.partition("/")
    if slash and prefix in litellm.provider_list:
        return prefix
    try:
        return get_llm_provider(model_id)[1]
    except litellm.exceptions.BadRequestError:
        raise Failure(
            "no Model has this name, and it is not a litellm id such as openai/gpt-5.4-mini", Fault.INVALID
        ) from None


def _azure_client(routing: dict[str, Any], handler: AsyncHTTPHandler) -> Any:
    """litellm reaches Azure through the openai SDK, so the HTTP client has to go inside one of the SDK's."""
    client: Any = BaseAzureLLM().get_azure_openai_client(
        routing["api_key"], routing["api_base"], routing["api_version"], _is_async=True
    )
    return client.with_options(http_client=handler.client, max_retries=0)


async def _gemini_speech(body: JsonObject, routing: dict[str, Any]) -> bytes:
    """litellm's own function drops the address and the client, so the key could go where no manifest sent it."""
    if body["response_format"] != "wav" or "speed" in body:
        raise Unfit("Gemini speaks only as wav, and takes no speed")
    answer = await litellm.acompletion(
        messages=[{"role": "user", "content": body["input"]}],
        modalities=["audio"],
        audio={"voice": body["voice"], "format": "pcm16"},
        **routing,
    )
    audio = getattr(answer.choices[0].message, "audio", None)
    samples = base64.b64decode(audio.data) if audio else b""
    if not samples or samples.startswith(b"RIFF"):
        return samples
    with wave.open(file := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 24_000, 0, "NONE", ""))
        sound.writeframes(samples)
    return file.getvalue()


def _through_sdk(provider: str, task: Task) -> bool:
    """Whether litellm makes this call with the openai SDK, and so takes a client only of that kind."""
    return provider in (_EMBED_THROUGH_SDK if task == "embedding" else openai_compatible_providers)


def _sdk_client(routing: dict[str, Any]) -> _SdkClient:
    url = routing["api_base"] or get_llm_provider(routing["model"])[3]
    if not url:
        raise Failure("the provider has no usual address; set `base_url`", Fault.INVALID)
    return _SdkClient(
        api_key=routing["api_key"] or "none", base_url=url, http_client=routing["client"].client, max_retries=0
    )


def _failure(error: Exception) -> Failure:
    """litellm's own status is a guess from the error's text, so the server's is preferred where there is one."""
    cause: BaseException | None = error
    seen = set()
    while cause and id(cause) not in seen:
        if isinstance(cause, Failure):
            return cause
        if isinstance(cause, httpx.HTTPStatusError):
            return status_failure(cause.response.status_code, _detail(error), cause.response.headers)
        seen.add(id(cause))
        cause = cause.__cause__ or cause.__context__

    return classified(getattr(error, "status_code", 400), _detail(error))


def _detail(error: Exception) -> str:
    return re.sub(r"litellm\.\w+: ", "", str(error).partition("Traceback (most recent call last)")[0]).strip()
