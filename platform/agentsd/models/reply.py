"""Assembles the assistant's message from a completion, or from the chunks of one."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct

from agentsd.contracts.values import Json, JsonObject, as_text, plain
from agentsd.models.costs import Tokens
from agentsd.models.routes import Transient, classified

BROKEN_OFF = ("error", "abort", "aborted", "network_error", "insufficient_system_resource", "timeout")
_ENDINGS = {
    **dict.fromkeys(("model_length", "max_tokens", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("sensitive", "refusal"), "content_filter"),
    **dict.fromkeys(BROKEN_OFF, "error"),
    **dict.fromkeys(("malformed_function_call", "malformed_response", "unexpected_tool_call"), "error"),
}
"""Providers' own words for a reply that is not whole. litellm turns many of them into `stop`."""


class _Function(Struct):
    name: str | None = None
    arguments: Any = None


class _CallPart(Struct):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    # Where Gemini's thought signature stands, in its own compatible API and in litellm.
    extra_content: JsonObject | None = None
    provider_specific_fields: JsonObject | None = None


class _ProviderFields(Struct):
    refusal: str | None = None
    thought_signatures: list[str] | None = None
    native_finish_reason: str | None = None


class _Delta(Struct):
    content: str | list[JsonObject] | None = None
    refusal: str | None = None
    tool_calls: list[_CallPart] | None = None
    reasoning_content: str | None = None
    reasoning_details: list[JsonObject] | None = None
    reasoning_items: list[JsonObject] | None = None
    thinking_blocks: list[JsonObject] | None = None
    extra_content: JsonObject | None = None
    provider_specific_fields: _ProviderFields | None = None


class _Choice(Struct):
    message: _Delta | None = None
    delta: _Delta | None = None
    finish_reason: str | None = None
    provider_specific_fields: _ProviderFields | None = None

    def ending(self) -> str | None:
        native = (self.provider_specific_fields or _ProviderFields()).native_finish_reason
        return _ENDINGS.get((native or self.finish_reason or "").lower(), self.finish_reason)


class _Chunk(Struct):
    choices: list[_Choice] | None = None
    model: str | None = None
    usage: Tokens | None = None
    error: Any = None


@dataclass
class _Call:
    id: str | None
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    signed: JsonObject = field(default_factory=dict)


class Assembly:
    """One reply, as far as it has arrived. A whole completion is a stream of one chunk."""

    def __init__(self) -> None:
        self.model: str | None = None
        self.tokens = Tokens()
        self._finish_reason: str | None = None
        self._texts: defaultdict[str, list[str]] = defaultdict(list)
        self._lists: defaultdict[str, list[Json]] = defaultdict(list)
        self._extra_content: JsonObject = {}
        self._calls: list[_Call] = []
        self._open_calls: dict[int | None, _Call] = {}

    def add(self, data: Json) -> str:
        """Take in a chunk, and return the text that it adds."""
        try:
            chunk = msgspec.convert(data, _Chunk)
        except (msgspec.ValidationError, UnicodeError) as error:
            raise Transient(f"the answer is not a chat completion: {error}") from None
        if chunk.error:
            raise classified(500, f"the provider reported an error: {as_text(chunk.error)}")
        self.model = chunk.model or self.model
        self.tokens = chunk.usage or self.tokens
        if not chunk.choices:
            return ""

        choice = chunk.choices[0]
        self._finish_reason = choice.ending() or self._finish_reason
        if choice.message and not choice.delta:
            self._finish_reason = self._finish_reason or "stop"
            return self._add_delta(choice.message, whole=True)
        return self._add_delta(choice.delta, whole=False) if choice.delta else ""

    def finish_reason(self) -> str:
        if self._finish_reason in (None, "error"):
            raise Transient("the answer ended before the model had finished")
        if self._texts.get("refusal"):
            return "content_filter"
        return "tool_calls" if self._calls and self._finish_reason == "stop" else str(self._finish_reason)

    def message(self, history: Iterable[JsonObject]) -> JsonObject:
        """The message, with call ids that differ from each other and from those in `history`."""
        content = "".join(self._texts["content"])
        signatures = self._lists["thought_signatures"]
        optional = {
            "tool_calls": self._tool_calls(history),
            "reasoning_content": "".join(self._texts["reasoning_content"]),
            "reasoning_details": self._lists["reasoning_details"],
            "reasoning_items": self._lists["reasoning_items"],
            "thinking_blocks": _thinking_blocks(self._lists["thinking_blocks"]),
            "extra_content": self._extra_content,
            "provider_specific_fields": signatures and {"thought_signatures": signatures},
        }
        message = {"role": "assistant", "content": content if content.strip() else None}
        stored: JsonObject = plain(message | {key: value for key, value in optional.items() if value})
        return stored

    def _add_delta(self, delta: _Delta, *, whole: bool) -> str:
        fields = delta.provider_specific_fields or _ProviderFields()
        text = delta.content or ""
        if isinstance(text, list):
            text = "".join(as_text(part.get("text") or "") for part in text)
        if refusal := delta.refusal or fields.refusal:
            self._texts["refusal"].append(refusal)
            text += refusal
        self._texts["content"].append(text)
        self._texts["reasoning_content"].append(delta.reasoning_content or "")
        self._lists["reasoning_details"] += delta.reasoning_details or ()
        self._lists["reasoning_items"] += delta.reasoning_items or ()
        self._lists["thinking_blocks"] += delta.thinking_blocks or ()
        self._lists["thought_signatures"] += fields.thought_signatures or ()
        self._extra_content |= delta.extra_content or {}
        for part in delta.tool_calls or ():
            self._add_call(part, whole=whole)
        return text

    def _add_call(self, part: _CallPart, *, whole: bool) -> None:
        function = part.function or _Function()
        call = self._open_calls.get(part.index)
        # Some servers give every call one index, or none. There a name marks the start of the next call.
        another = call and call.name and function.name and (part.index is None or (part.id or call.id) != call.id)
        if call is None or whole or another:
            call = self._open_calls[part.index] = _Call(part.id)
            self._calls.append(call)
        call.name = call.name or function.name or ""
        if function.arguments is not None:
            call.arguments.append(as_text(function.arguments))
        signed = {"extra_content": part.extra_content, "provider_specific_fields": part.provider_specific_fields}
        call.signed |= {key: value for key, value in signed.items() if value}

    def _tool_calls(self, history: Iterable[JsonObject]) -> list[JsonObject]:
        if not self._calls:
            return []
        taken = {call["id"] for message in history for call in message.get("tool_calls") or ()}
        calls = []
        for call in self._calls:
            # Nine letters and digits is the one form of id that every provider accepts.
            call_id = call.id if call.id and call.id not in taken else secrets.token_hex(5)[:9]
            taken.add(call_id)
            arguments = "".join(call.arguments)
            function = {"name": call.name, "arguments": arguments if arguments.strip() else "{}"}
            calls.append({"id": call_id, "type": "function", "function": function} | call.signed)
        return calls


def _thinking_blocks(parts: list[JsonObject]) -> list[JsonObject]:
    """Join each block's fragments, which end with its signature. One that is unsigned cannot be sent back."""
    blocks = []
    fields: JsonObject = {}
    texts: list[str] = []
    for part in parts:
        fields |= {key: value for key, value in part.items() if key != "index"}
        texts.append(as_text(part.get("thinking") or ""))
        if part.get("signature") or part.get("data"):
            blocks.append(fields | {"thinking": "".join(texts)} if part.get("signature") else part)
            fields, texts = {}, []
    return blocks
