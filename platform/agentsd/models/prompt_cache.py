"""Asks for prompt caching, which Claude models do only up to the breakpoints that a request sets."""

from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import JsonObject
from agentsd.manifests.model import Model
from agentsd.models.prices import Listing


def wants_cache(model: Model, listing: Listing, request: ModelRequest) -> bool:
    """Writing to the cache costs extra, so it is done only where another call is likely to share the prefix."""
    if not model.prompt_cache or any(name.startswith("cache_control") for name in (*model.params, *request.params)):
        return False
    # Bedrock refuses a breakpoint for a model that has no cache.
    able = model.model.startswith(("anthropic/", "openrouter/anthropic/")) or (
        "claude" in model.model and listing.caches
    )
    return able and bool(
        request.tools or request.earlier or any(message["role"] == "assistant" for message in request.messages)
    )


def with_breakpoints(messages: list[JsonObject]) -> list[JsonObject]:
    """Mark the system prompt, the end, and where the call before ended: the provider looks back only 20 blocks."""
    answered = max((index for index, message in enumerate(messages) if message["role"] == "assistant"), default=0)
    ends = {len(messages) - 1, answered - 1} | ({0} if messages[0]["role"] == "system" else set())
    return [_breakpoint(message) if index in ends else message for index, message in enumerate(messages)]


def _breakpoint(message: JsonObject) -> JsonObject:
    content, control = message["content"], {"cache_control": {"type": "ephemeral"}}
    if message["role"] in ("tool", "assistant"):
        return message | control
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return message | {"content": [*parts[:-1], parts[-1] | control]}
