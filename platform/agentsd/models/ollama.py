"""Finding a local Ollama, and a model that it has."""

import asyncio
import importlib
import re
from urllib.parse import urlsplit

import msgspec

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.servers import reachable
from agentsd.manifests.model import Model, Price
from agentsd.models.routes import Transient

PROVIDERS = ("ollama", "ollama_chat")

ANY = "ollama_chat/*"
"""Stands for the model's id until the server has been asked, because choosing a model does no I/O."""


class _Installed(msgspec.Struct):
    name: str


class _Tags(msgspec.Struct):
    models: list[_Installed]


class _Details(msgspec.Struct):
    capabilities: list[str] = []


def address(secrets: SecretSource) -> str | None:
    """OLLAMA_HOST as a URL. As for Ollama itself, the scheme, the host and the port are each optional."""
    value = (secrets.setting("OLLAMA_HOST") or "").strip().strip("\"'").strip()
    if not value:
        return None
    scheme, _, rest = value.rpartition("://")
    authority, slash, path = rest.partition("/")
    if authority.count(":") > 1 and not authority.startswith("["):
        authority = f"[{authority}]"
    try:
        parts = urlsplit(f"//{authority}")
        port = parts.port or {"": 11434, "http": 80, "https": 443}[scheme]
        if scheme not in ("", "http", "https") or re.search(r"[\0- @?#]", rest):
            raise ValueError(value)
    except (KeyError, ValueError):
        raise Failure("OLLAMA_HOST is not an address such as 127.0.0.1:11434", Fault.INVALID) from None

    # The same variable tells the server where to listen.
    host = reachable(parts.hostname or "0.0.0.0")
    host = f"[{host}]" if ":" in host else host
    return f"{scheme or 'http'}://{host}:{port}{slash}{path}".rstrip("/")


def served_model(host: str, name: str | None) -> Model:
    """One of the server's models, through its own API: the OpenAI-compatible one cuts long prompts in silence."""
    return Model.undeclared(f"ollama_chat/{name}" if name else ANY, base_url=host, price=Price(input=0, output=0))


async def installed_name(host: str) -> str:
    """The server's first model that calls tools, or else its first that chats. It lists the newest first."""
    await asyncio.to_thread(importlib.import_module, "aiohttp")
    import aiohttp

    chatting = []
    try:
        async with aiohttp.ClientSession(raise_for_status=True) as session:
            async with session.get(f"{host}/api/tags", allow_redirects=False) as response:
                tags = msgspec.json.decode(await response.read(), type=_Tags)
            for model in tags.models:
                async with session.post(f"{host}/api/show", json={"model": model.name}, allow_redirects=False) as shown:
                    capabilities = msgspec.json.decode(await shown.read(), type=_Details).capabilities
                if "tools" in capabilities:
                    return model.name
                if "embedding" not in capabilities:
                    chatting.append(model.name)
    except (aiohttp.ClientError, msgspec.DecodeError) as error:
        raise Transient(f"cannot list the models of the Ollama at {host}: {error}") from None
    if not chatting:
        raise Failure(f"the Ollama at {host} has no chat model; fetch one with `ollama pull`", Fault.INVALID)
    return chatting[0]
