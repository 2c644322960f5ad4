"""Signed thinking data goes back to whoever signed it, and to nobody else, who would refuse it."""

import re

from agentsd.contracts.values import JsonObject, digest

_MARK = "signed_by"
_MESSAGE_KEYS = frozenset({"role", "content", "tool_calls"})
_CALL_KEYS = frozenset({"id", "type", "function"})
# Nine letters and digits is the one form of id that every provider accepts, and the only one that Mistral does.
_PORTABLE_ID = re.compile(r"[a-zA-Z0-9]{9}")


def marked(reply: JsonObject, model_id: str) -> JsonObject:
    """The reply, with its signer's name if it holds anything beyond text and calls."""
    signed = reply.keys() - _MESSAGE_KEYS or any(call.keys() - _CALL_KEYS for call in reply.get("tool_calls", ()))
    return reply | {_MARK: _signer(model_id)} if signed else reply


def readable_by(model_id: str, messages: list[JsonObject]) -> list[JsonObject]:
    """The history without its marks, and without what others signed."""
    signer, is_mistral = _signer(model_id), model_id.startswith("mistral/")
    new_ids: dict[str, str] = {}
    readable = []
    for stored in messages:
        message, foreign = stored, stored.get(_MARK, signer) != signer
        if _MARK in stored:
            keys = _MESSAGE_KEYS if foreign else stored.keys() - {_MARK}
            message = {key: value for key, value in stored.items() if key in keys}
        if (foreign or is_mistral) and (calls := message.get("tool_calls")):
            # litellm keeps Gemini's signature in the call's id too.
            new_ids |= {call["id"]: _portable(call["id"]) for call in calls}
            bare = [{"id": new_ids[call["id"]], "type": "function", "function": call["function"]} for call in calls]
            message = message | {"tool_calls": bare}
        elif message.get("tool_call_id") in new_ids:
            message = message | {"tool_call_id": new_ids.pop(message["tool_call_id"])}
        readable.append(message)
    return readable


def _signer(model_id: str) -> str:
    """Anthropic's and Gemini's models read each other's data. Any other provider may serve several makers' models."""
    provider = model_id.partition("/")[0]
    return provider if provider in ("anthropic", "gemini") else model_id


def _portable(call_id: str) -> str:
    return call_id if _PORTABLE_ID.fullmatch(call_id) else digest(call_id)[:9]
