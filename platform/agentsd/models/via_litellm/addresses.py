"""Where litellm sends a model's calls: only to its address, and only with its key."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import httpx
import litellm
import openai
from litellm.constants import openai_compatible_providers
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.llms.azure.common_utils import BaseAzureLLM
from litellm.llms.custom_httpx.http_handler import AsyncHTTPHandler

from agentsd.contracts import tracing
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.secrets import SecretSource
from agentsd.manifests.model import Model
from agentsd.models.providers import Endpoint, endpoint
from agentsd.models.routes import Task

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

_EMBED_THROUGH_SDK = ("fireworks_ai", "litellm_proxy", "mistral", "nebius", "nvidia_nim", "together_ai", "wandb")


class Addresses:
    def __init__(self, secrets: SecretSource) -> None:
        self._secrets = secrets
        self._clients: dict[Endpoint | None, AsyncHTTPHandler] = {}

    async def aclose(self) -> None:
        while self._clients:
            await self._clients.popitem()[1].client.aclose()

    def routing(self, model: Model, trace: Mapping[str, str], task: Task | None = None) -> dict[str, Any]:
        """litellm's arguments for the address, the key and the client."""
        provider = provider_of(model.model)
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
        if task and _through_sdk(provider, task):
            routing["client"] = _sdk_client(routing)
        return routing

    def _client(self, declared: Endpoint | None) -> AsyncHTTPHandler:
        """The client for an address from a manifest, or with None the one for providers' own addresses."""
        if declared not in self._clients:
            hooks: dict[str, list[Any]] = {"request": [partial(_keep_only, declared.key)]} if declared else {}
            self._clients[declared] = AsyncHTTPHandler(follow_redirects=False, event_hooks=hooks)
        return self._clients[declared]


class _SdkClient(openai.AsyncOpenAI):
    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        """The SDK's own would carry what it finds in os.environ to every address."""
        return {"Accept": "application/json", "Content-Type": "application/json", "User-Agent": "agentsd"}


async def _keep_only(key: str | None, request: httpx.Request) -> None:
    """Leave this key, and what the protocol and tracing need. Any other header may be a credential from os.environ."""
    for name, value in list(request.headers.items()):
        if not (_PROTOCOL_HEADER.fullmatch(name) or name in tracing.HEADERS or (key and value.endswith(key))):
            del request.headers[name]


def provider_of(model_id: str) -> str:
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
