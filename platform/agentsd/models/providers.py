"""Which key goes to which address, and which model serves a project that declares none."""

import re
from typing import NamedTuple

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Capability
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.servers import is_sendable
from agentsd.manifests.model import Model
from agentsd.models import ollama
from agentsd.models.routes import Unfit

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
_OTHER_DEFAULTS = (
    ("vision", "GROQ_API_KEY", "groq/qwen/qwen3.8-27b"),
    ("vision", "OPENROUTER_API_KEY", "openrouter/google/gemini-4-hydrogen"),
    ("embedding", "OPENAI_API_KEY", "openai/text-embedding-3-small"),
    ("embedding", "GEMINI_API_KEY", "gemini/gemini-embedding-2"),
    ("embedding", "MISTRAL_API_KEY", "mistral/mistral-embed"),
    ("speech", "OPENAI_API_KEY", "openai/tts-1-1106"),
    ("speech", "GEMINI_API_KEY", "gemini/gemini-3.8-flash-lite-tts"),
    ("speech", "MISTRAL_API_KEY", "mistral/voxtral-mini-tts-latest"),
    ("speech", "GROQ_API_KEY", "groq/canopylabs/orpheus-v1-english"),
    ("transcription", "OPENAI_API_KEY", "openai/gpt-transcribe"),
    ("transcription", "GEMINI_API_KEY", "gemini/gemini-transcribe-1"),
    ("transcription", "MISTRAL_API_KEY", "mistral/voxtral-mini-transcribe-latest"),
    ("transcription", "GROQ_API_KEY", "groq/whisper-large-v3-turbo"),
    ("image", "OPENAI_API_KEY", "openai/gpt-image-2.6-flare"),
    ("image", "GEMINI_API_KEY", "gemini/gemini-3.1-flash-image"),
    ("image", "XAI_API_KEY", "xai/grok-imagine-image"),
)


class Endpoint(NamedTuple):
    url: str | None
    """None is the provider's own address."""
    key: str | None


def default_ids(capability: Capability) -> dict[str, str]:
    """Each provider's model for the capability, by the name of the provider's key, in order of preference."""
    own = {key_name: model_id for served, key_name, model_id in _OTHER_DEFAULTS if served == capability}
    return dict(DEFAULT_MODELS) | own if capability in ("chat", "vision") else own


def ambient_model(secrets: SecretSource, capability: Capability) -> Model:
    """The model of the first provider that is set up and has the capability."""
    defaults = default_ids(capability)
    for key_name, model_id in defaults.items():
        if secrets.get(key_name):
            return Model.undeclared(model_id)
    keys = f"in the environment or .env, set one of {', '.join(defaults)}"
    if capability not in ("chat", "vision"):
        message = f"no {capability} model is set up: {keys}; or declare a Model with `default_for: [{capability}]`"
        raise Failure(message, Fault.INVALID)
    if host := ollama.address(secrets):
        return ollama.served_model(host, secrets.setting("OLLAMA_MODEL"))
    message = f"no model is set up: {keys}, or OLLAMA_HOST for a local Ollama; or declare a Model named 'default'"
    raise Failure(message, Fault.INVALID)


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
            raise Unfit(f"the secret {model.secret} is not set; set it in the environment or .env")
    elif model.base_url:
        key = None
    else:
        key = next(filter(None, (_key(name, secrets) for name in key_names(provider))), None)

    url = model.base_url or _ambient_address(provider, secrets)
    if not url and not key and any(model_id.startswith(f"{provider}/") for _, model_id in DEFAULT_MODELS):
        raise Unfit(f"there is no key; set {key_names(provider)[0]} in the environment or .env")
    return Endpoint(url, key)


def _key(name: str, secrets: SecretSource) -> str | None:
    key = secrets.get(name)
    if key and not is_sendable(key):
        raise Unfit(f"the secret {name} holds a line break or another character that no key has")
    return key


def _ambient_address(provider: str, secrets: SecretSource) -> str | None:
    is_ollama = provider in ollama.PROVIDERS
    prefix = "OLLAMA" if is_ollama else provider.upper()
    for name in (f"{prefix}_BASE_URL", f"{prefix}_API_BASE"):
        if url := secrets.setting(name):
            # The SDK would take anything else for a path at OpenAI's own address.
            if not re.match(r"https?://[^/:]", url, re.IGNORECASE):
                raise Failure(f"{name} is not an address that starts with http:// or https://", Fault.INVALID)
            return url
    return ollama.address(secrets) if is_ollama else None
