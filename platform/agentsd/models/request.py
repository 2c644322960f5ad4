"""A request as the body of a chat completion that every provider accepts."""

import re

import msgspec

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import Json, JsonObject, decode
from agentsd.manifests.model import Model
from agentsd.models import ollama
from agentsd.models.limits import CAP_NAMES
from agentsd.models.portable import portable
from agentsd.models.prices import Listing
from agentsd.models.prompt_cache import wants_cache, with_breakpoints
from agentsd.models.signed import readable_by
from agentsd.models.strict import is_strict

_TOOL_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


def chat_body(
    model: Model, listing: Listing, request: ModelRequest, messages: list[JsonObject], cap: JsonObject, *, stream: bool
) -> JsonObject:
    """Everything but the model's id, with `messages` in place of the request's. A null parameter is left out."""
    responses = "/responses/" in model.model
    params = _usual(model, listing, responses=responses) | model.params | request.params
    body = {name: value for name, value in params.items() if value is not None and name not in CAP_NAMES} | cap
    history = _history(readable_by(model.model, messages))
    body["messages"] = with_breakpoints(history) if wants_cache(model, listing, request) else history
    if request.tools:
        # Unless told not to, the Responses API makes every argument required. litellm may move Azure's calls to it.
        loose = {"strict": False} if responses or model.provider == "azure" else {}
        functions = (tool | {"parameters": portable(tool["parameters"])} | loose for tool in request.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    else:
        body.pop("tool_choice", None)
        body.pop("parallel_tool_calls", None)
    if request.schema is not None:
        body["response_format"] = _response_format(model, request.schema)
    if stream:
        body |= {"stream": True, "stream_options": {"include_usage": True}}
    return body


def _usual(model: Model, listing: Listing, *, responses: bool) -> JsonObject:
    """The parameters whose defaults at the provider would keep or lose what is sent."""
    if model.provider in ollama.PROVIDERS:
        # It would drop the part of a prompt that exceeds its window, which is by default far below the model's.
        return {"extra_body": {"truncate": False, "shift": False}, "num_ctx": model.context}
    if responses:
        # OpenAI would keep each exchange. Without that, a model's reasoning must travel with the conversation.
        reasons = listing.rates.get("supports_reasoning", not listing.rates)
        return {"store": False, "include": ["reasoning.encrypted_content"] if reasons else None}
    return {}


def _response_format(model: Model, schema: JsonObject) -> JsonObject:
    if model.provider == "deepseek":  # it refuses a schema, which the prompt holds too
        return {"type": "json_object"}
    described = {"name": "reply", "schema": portable(schema), "strict": is_strict(schema)}
    return {"type": "json_schema", "json_schema": described}


def _history(messages: list[JsonObject]) -> list[JsonObject]:
    sendable = [_sendable(message) for message in messages]
    # Without its last message, a history would ask the model something else.
    if not sendable or sendable[-1] is None:
        raise Failure("the prompt is blank", Fault.INVALID)
    return [message for message in sendable if message]


def _sendable(message: JsonObject) -> JsonObject | None:
    content = _without_blanks(message.get("content"))
    if calls := message.get("tool_calls"):
        return message | {"content": content, "tool_calls": [_sendable_call(call) for call in calls]}
    if content is None:
        return message | {"content": "(empty)"} if message["role"] == "tool" else None
    return message | {"content": content}


def _without_blanks(content: Json) -> Json:
    if isinstance(content, list):
        return [part for part in content if part.get("type") != "text" or _without_blanks(part.get("text"))] or None
    return content if content and not content.isspace() else None


def _sendable_call(call: JsonObject) -> JsonObject:
    """Providers refuse a history that holds a malformed call, even one that their own model made."""
    name, arguments = call["function"]["name"], call["function"]["arguments"]
    function = {
        "name": name if _TOOL_NAME.fullmatch(name) else "_".join(_TOOL_NAME.findall(name))[:64] or "unnamed",
        "arguments": arguments if _is_object(arguments) else "{}",
    }
    return call | {"function": function}


def _is_object(arguments: str) -> bool:
    try:
        return isinstance(decode(arguments), dict)
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        return False
