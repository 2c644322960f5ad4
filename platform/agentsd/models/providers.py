"""Which key goes to which address, and which model serves a project that declares none."""

import re
from typing import NamedTuple

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Capability
from agentsd.contracts.secrets import SecretSource
from agentsd.manifests.model import Model
from agentsd.models import ollama

DEFAULT_MODELS = (
    ("OPENAI_API_KEY", "openai/gpt-5.4-mini"),
    ("ANTHROPIC_API_KEY", "anthropic/claude-haiku-5-5"),
    ("GEMINI_API_KEY", "gemini/gemini-3.5-flash-lite"),
    ("MISTRAL_API_KEY", "mistral/mistral-small-latest"),
    ("GROQ_API_KEY", "groq/openai/gpt-oss-120b"),
    ("DEEPSEEK_API_KEY", "deepseek/deepseek-flash"),
    ("XAI_API_KEY", "xai/grok-4.3"),
    ("OPENROUTER_API_KEY", "openrouter/deepseek/deepseek-v4-flash"),
)


class Endpoint(NamedTuple):
    url: str | None
    """None is the provider's own address."""
    key: str | None


def ambient_model(secrets: SecretSource, capability: Capability) -> Model:
    """The model of the first provider that is set up."""
    if capability not in ("chat", "vision"):
        raise Failure(f"declare a Model with `default_for: [{capability}]`", Fault.INVALID)
    for key_name, model_id in DEFAULT_MODELS:
        if secrets.get(key_name):
            return Model.undeclared(model_id)
    if host := ollama.address(secrets):
        return ollama.served_model(host, secrets.setting("OLLAMA_MODEL") or ollama.ANY)
    keys = ", ".join(key_name for key_name, _ in DEFAULT_MODELS)
    raise Failure(
        f"no model is set up: in the environment or .env, set one of {keys}, "
        "or OLLAMA_HOST for a local Ollama; or declare a Model named 'default'",
        Fault.INVALID,
    )


def key_names(provider: str) -> tuple[str, ...]:
    """The variables that usually hold this provider's key."""
    others = {
        "bedrock": ("AWS_BEARER_TOKEN_BEDROCK",),
        "cohere_chat": ("COHERE_API_KEY",),
        "fireworks_ai": ("FIREWORKS_API_KEY",),
        "gemini": ("GOOGLE_API_KEY",),
        "huggingface": ("HF_TOKEN",),
        "ollama_chat": ("OLLAMA_API_KEY",),
        "perplexity": ("PERPLEXITYAI_API_KEY",),
        "together_ai": ("TOGETHERAI_API_KEY", "TOGETHER_API_KEY"),
    }
    return (f"{provider.upper()}_API_KEY", *others.get(provider, ()))


def endpoint(model: Model, provider: str, secrets: SecretSource) -> Endpoint:
    """Where the model's calls go, and with which key. An address from a manifest gets only a key that it names."""
    if model.secret:
        key = _key(model.secret, secrets)
        if key is None:
            raise Failure(f"the secret {model.secret} is not set; set it in the environment or .env", Fault.INVALID)
    elif model.base_url:
        key = None
    else:
        key = next(filter(None, (_key(name, secrets) for name in key_names(provider))), None)

    url = model.base_url or _ambient_address(provider, secrets)
    if not url and not key and any(model_id.startswith(f"{provider}/") for _, model_id in DEFAULT_MODELS):
        raise Failure(f"there is no key; set {key_names(provider)[0]} in the environment or .env", Fault.INVALID)
    return Endpoint(url, key)


def _key(name: str, secrets: SecretSource) -> str | None:
    key = secrets.get(name)
    if key and not (key.isascii() and key.isprintable()):
        raise Failure(f"the secret {name} holds a line break or another character that no key has", Fault.INVALID)
    return key


def _ambient_address(provider: str, secrets: SecretSource) -> str | None:
    is_ollama = provider in ("ollama", "ollama_chat")
    prefix = "OLLAMA" if is_ollama else provider.upper()
    for name in (f"{prefix}_BASE_URL", f"{prefix}_API_BASE"):
        if url := secrets.setting(name):
            # The SDK would take anything else for a path at OpenAI's own address.
            if not re.match(r"https?://[^/:]", url, re.IGNORECASE):
                raise Failure(f"{name} is not an address that starts with http:// or https://", Fault.INVALID)
            return url
    return ollama.address(secrets) if is_ollama else None
