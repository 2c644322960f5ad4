"""Turns part of a conversation into a summary and preferences, and writes them exactly once."""

from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts.errors import Failure, InvalidInput
from agentsd.contracts.models import ModelRequest
from agentsd.contracts.schemas import object_schema
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.memory import MemorySettings
from agentsd.manifests.model import Model
from agentsd.memory.items import forget, remember
from agentsd.memory.preferences import preferences_of
from agentsd.memory.prompting import as_data, prompt_text, row_tokens
from agentsd.memory.writes import Writes
from agentsd.runtime.answers import AnswerFormat
from agentsd.store.distillation import AddDistilled, Conversation
from agentsd.store.items import Item
from agentsd.supplies import Supplies

BYTES_PER_TOKEN = 3

_TURN_BYTES = 70
"""What a turn's speaker and time add to its text."""
_MAX_SUMMARY, _MAX_PREFERENCE, _MAX_PREFERENCES = 4000, 500, 20
_PREFERENCE = object_schema({"text": {"type": "string"}, "replaces": {"type": "array", "items": {"type": "integer"}}})
_ANSWER = object_schema({"summary": {"type": "string"}, "preferences": {"type": "array", "items": _PREFERENCE}})


class Distilled(Struct):
    turns: int = 0
    summaries: int = 0
    preferences: int = 0
    replaced: int = 0
    """The older preferences that these contradicted."""


def chunks(conversation: Conversation, size: int) -> list[list[str]]:
    """The ids of its turns, in parts of about that many bytes. The last part of one that goes on is left to grow."""
    parts: list[list[str]] = []
    room = 0
    for turn, length in conversation.turns:
        if length + _TURN_BYTES > room:
            parts.append([])
            room = size
        parts[-1].append(turn)
        room -= length + _TURN_BYTES
    return parts if conversation.ended else parts[:-1]


class Distiller:
    """For one chunk: turns of one user on one thread, oldest first."""

    def __init__(
        self, supplies: Supplies, settings: MemorySettings, models: tuple[Model, ...], turns: list[Item]
    ) -> None:
        self._supplies = supplies
        self._settings = settings
        self._models = models
        self._turns = turns
        self._last = turns[-1]
        self._spender = supplies.background(self._last.agent)
        self._writes = Writes(supplies, self._last.agent, {})
        self._done = Distilled(turns=len(turns))

    async def distil(self) -> Distilled:
        """Nothing is written unless every call succeeds."""
        last, said = self._last, [turn for turn in self._turns if turn.speaker != "assistant"]
        known = await preferences_of(
            self._supplies,
            last.agent,
            last.user,
            "\n".join(turn.text for turn in said),
            lambda item: row_tokens(_known(0, item)),
            self._settings.chunk_tokens // 2,
            self._spender,
        )
        for transcript in self._transcripts():
            answer = await self._ask(known, transcript)
            self._write(replace(last, kind="summary", text=answer["summary"].strip()[:_MAX_SUMMARY]), self._turns)
            self._done.summaries += 1
            known = self._learn(known, answer["preferences"][:_MAX_PREFERENCES] if said else [], said)
        request = AddDistilled(last.agent, last.user, [turn.id for turn in self._turns], self._writes.entries)
        return self._done if await self._supplies.store.ask(request) else Distilled()

    def _transcripts(self) -> Iterator[list[JsonObject]]:
        """One, unless the chunk is a single turn that is too long for a call."""
        rows = [
            {"at": f"{turn.at:%Y-%m-%d %H:%M}", "speaker": turn.speaker or "user", "text": turn.text}
            for turn in self._turns
        ]
        if len(rows) > 1:
            yield rows
            return
        text = self._last.text
        length = self._settings.chunk_tokens * BYTES_PER_TOKEN * len(text) // len(text.encode())
        for start in range(0, len(text), length):
            yield [rows[0] | {"text": text[start : start + length]}]

    async def _ask(self, known: list[Item], transcript: list[JsonObject]) -> Json:
        answer_format = AnswerFormat(_ANSWER)
        preferences = as_data("known_preferences", (_known(*numbered) for numbered in enumerate(known, 1)))
        messages = [
            {"role": "system", "content": f"{prompt_text('distil')}\n\n{answer_format.instruction}"},
            {"role": "user", "content": f"{preferences}\n\n{as_data('conversation', transcript)}"},
        ]
        request = ModelRequest(messages=messages, schema=answer_format.requested, params=self._settings.params)
        reply = await self._spender.complete(self._models, request)
        if reply.finish_reason == "length":
            raise Failure("the model's reply was cut off at its token limit")
        try:
            answer = answer_format.read(reply.message.get("content") or "")
        except InvalidInput:  # its message quotes the reply, and a user's text is kept out of logs
            raise Failure("the model's reply is not the JSON that was asked for") from None
        if not answer["summary"].strip():
            raise Failure("the model's summary is empty")
        return answer

    def _learn(self, known: list[Item], proposals: list[JsonObject], said: list[Item]) -> list[Item]:
        """The preferences that stand afterwards.

        A reply names preferences by their numbers in its prompt, so it can reach no others. One from an old
        conversation that came late does not replace a newer one.
        """
        numbered, standing = dict(enumerate(known, 1)), {item.id: item for item in known}
        for proposal in proposals:
            text = proposal["text"].strip()[:_MAX_PREFERENCE]
            older = [numbered[number] for number in proposal["replaces"] if number in numbered]
            if not text or any(item.at > self._last.at for item in older):
                continue
            repeated = [item for item in standing.values() if item.text.casefold() == text.casefold()]
            for item in older:
                if item not in repeated and item.id in standing:
                    forget(self._writes.record, standing.pop(item.id))
                    self._done.replaced += 1
            if not repeated:
                new = self._write(replace(self._last, kind="preference", text=text), said)
                standing[new.id] = new
                self._done.preferences += 1
        return list(standing.values())

    def _write(self, item: Item, sources: list[Item]) -> Item:
        ids = [source.id for source in sources]
        item_id = remember(
            self._writes.record, item.text, user=item.user, kind=item.kind, thread=item.thread, at=item.at, sources=ids
        )
        return replace(item, id=item_id)


def _known(number: int, item: Item) -> JsonObject:
    return {"number": number, "text": item.text}
