"""Cuts a conversation down to the room that a model has for it."""

from itertools import chain, takewhile
from typing import NamedTuple

from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import JsonObject
from agentsd.models.estimate import frame_tokens, message_tokens, text_tokens

_LEFT_OUT = "[The oldest tool calls and results that followed this message were left out to fit the context window.]"
_SHORTENED = "\n[{} characters were left out here to fit the context window.]\n"
_NOTE_TOKENS = 40


class Fitted(NamedTuple):
    messages: list[JsonObject]
    tokens: int
    """The estimate for the whole request, tools and schema included."""
    dropped: int = 0


class _Turn(NamedTuple):
    """Messages that stay or go together: an assistant's with all that answers it, or those that open a run."""

    messages: list[JsonObject]
    tokens: int


def fit(request: ModelRequest, room: int | None) -> Fitted:
    """The thread and the run as one list. What must stay is kept even if it exceeds `room`, which is only a guess."""
    system = list(takewhile(lambda message: message["role"] == "system", request.messages))
    own = request.messages[len(system) :]
    fixed = frame_tokens(request) + _size(system)
    rest = [*chain.from_iterable(request.earlier), *own]
    tokens = fixed + _size(rest)
    if room is None or tokens <= room:
        return Fitted(system + rest, tokens)

    runs = [_turns(messages) for messages in (*request.earlier, own)]
    # One huge result must not push out everything else.
    longest = max(min(room // 2, room - fixed - runs[-1][0].tokens - _NOTE_TOKENS), room // 8)
    runs = [[_shortened(turn, longest) for turn in run] for run in runs]
    kept = _trimmed(runs, room - fixed - _NOTE_TOKENS, step=max(room // 4, 1))
    return Fitted(system + kept, fixed + _size(kept), len(rest) - len(kept))


def _trimmed(runs: list[list[_Turn]], room: int, step: int) -> list[JsonObject]:
    """Drop the oldest first. A run loses its middle turns before its opening and its last turn, which go together.

    The amount is a multiple of `step`, counted from the thread's start. So the cut stays in one place while the
    conversation grows by a step, and the provider's cached prefix stays valid.
    """
    sizes = [sum(turn.tokens for turn in run) for run in runs]
    excess, earlier = sum(sizes) - room, sum(sizes[:-1])
    owed = -(-excess // step) * step
    if excess <= earlier:
        owed = min(owed, earlier)

    kept: list[JsonObject] = []
    for run, size in zip(runs, sizes, strict=True):
        start, freed = 1, 0
        while freed < owed and start < len(run) - 1:
            freed += run[start].tokens
            start += 1
        if freed < owed and run is not runs[-1]:
            owed -= size
            continue
        owed -= freed
        kept += _noted(run[0].messages) if start > 1 else run[0].messages
        kept += chain.from_iterable(turn.messages for turn in run[start:])
    return kept


def _turns(messages: list[JsonObject]) -> list[_Turn]:
    groups: list[list[JsonObject]] = [[]]
    for message in messages:
        if message["role"] == "assistant":
            groups.append([])
        groups[-1].append(message)
    return [_Turn(group, _size(group)) for group in groups]


def _noted(opening: list[JsonObject]) -> list[JsonObject]:
    last = opening[-1] if opening else {"role": "user"}
    content = last.get("content") or ""
    noted = f"{content}\n\n{_LEFT_OUT}" if isinstance(content, str) else [*content, {"type": "text", "text": _LEFT_OUT}]
    return [*opening[:-1], last | {"content": noted}]


def _shortened(turn: _Turn, limit: int) -> _Turn:
    """The turn with its longest results cut to one length, at which the whole is within `limit`."""
    if turn.tokens <= limit:
        return turn
    sizes = sorted(text_tokens(message["content"]) for message in turn.messages if _is_result(message))
    left, share = limit - turn.tokens + sum(sizes), 0
    for index, size in enumerate(sizes):
        share = left // (len(sizes) - index)
        if size > share:
            break
        left -= size
    share = max(share, 2 * _NOTE_TOKENS)
    messages = [
        message | {"content": _cut(message["content"], share)} if _is_result(message) else message
        for message in turn.messages
    ]
    return _Turn(messages, _size(messages))


def _cut(text: str, tokens: int) -> str:
    size = text_tokens(text)
    if size <= tokens:
        return text
    end = len(text) * (tokens - _NOTE_TOKENS) // size // 2
    return text[:end] + _SHORTENED.format(len(text) - 2 * end) + text[len(text) - end :]


def _is_result(message: JsonObject) -> bool:
    return message["role"] == "tool" and isinstance(message.get("content"), str)


def _size(messages: list[JsonObject]) -> int:
    return sum(map(message_tokens, messages))
