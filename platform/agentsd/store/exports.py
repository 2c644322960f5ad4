"""An agent's memory as JSON Lines: the format, and the request that writes it."""

from __future__ import annotations

import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from msgspec import Meta, Struct

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import instant
from agentsd.contracts.values import Json, JsonObject, decode, encode
from agentsd.store.distillation import IS_DISTILLED
from agentsd.store.graph import MAX_NAME_LENGTH
from agentsd.store.item_projections import MAX_TEXT_LENGTH
from agentsd.store.memory import REMEMBERED
from agentsd.store.requests import Query

if TYPE_CHECKING:
    from agentsd.store.database import Reader

FORMAT = "agentsd-memory"
VERSION = 1

_Label: TypeAlias = Annotated[str, Meta(min_length=1, max_length=1024)]
_Name: TypeAlias = Annotated[str, Meta(min_length=1, max_length=MAX_NAME_LENGTH)]
_Instant: TypeAlias = Annotated[datetime, Meta(tz=True)]


class _Line(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, tag_field="record"):
    user: _Label | None = None


class ValueLine(_Line, frozen=True, tag="value"):
    key: _Label
    value: Json
    at: _Instant
    expires_at: _Instant | None = None


class SharedLine(_Line, frozen=True, tag="shared"):
    space: str
    key: _Label
    value: Json
    at: _Instant
    expires_at: _Instant | None = None


class ThreadLine(_Line, frozen=True, tag="thread"):
    """Messages that one run added to a thread."""

    thread: _Label
    run: _Label
    messages: Annotated[list[JsonObject], Meta(min_length=1)]


class ItemLine(_Line, frozen=True, tag="item"):
    id: _Label
    kind: Literal["note", "turn", "summary", "preference"]
    text: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT_LENGTH)]
    at: _Instant
    key: _Label | None = None
    thread: _Label | None = None
    speaker: _Label | None = None
    meta: JsonObject | None = None
    sources: list[_Label] | None = None
    distilled: bool = False


class EntityLine(_Line, frozen=True, tag="entity"):
    name: _Name
    at: _Instant
    type: _Name | None = None
    properties: JsonObject | None = None


class RelationLine(_Line, frozen=True, tag="relation"):
    source: _Name
    relation: _Name
    target: _Name
    at: _Instant
    properties: JsonObject | None = None


Line: TypeAlias = ValueLine | SharedLine | ThreadLine | ItemLine | EntityLine | RelationLine
END = {"record": "end"}
"""The last line, without which a file counts as cut short."""


class ExportMemory(Query[int], frozen=True):
    """Write an agent's memory as it is at one moment. The same memory gives the same bytes. Gives the lines' number."""

    needs = REMEMBERED
    slow = own_transaction = True
    agent: str
    file: str
    spaces: tuple[str, ...] = ()

    def run(self, db: Reader) -> int:
        count = 0
        try:
            with db.one_moment(), Path(self.file).open("w", encoding="utf-8") as file:
                print(encode({"format": FORMAT, "version": VERSION}), file=file)
                for line in self._lines(db):
                    print(encode(line), file=file)
                    count += 1
                print(encode(END), file=file)
        except OSError as error:
            raise StoreError(f"the export cannot be written: {error.strerror}") from None
        return count

    def _lines(self, db: Reader) -> Iterator[Line]:
        for user, key, value, at, expires_at in db.stream(
            "SELECT person, key, value, time, expires_at FROM memory "
            "WHERE agent = ? AND coalesce(expires_at > ?, true) ORDER BY person, key",
            *(self.agent, time.time()),
        ):
            yield ValueLine(key, _json(value), instant(at), expires_at and instant(expires_at), user=user)
        for space, key, value, at, expires_at in db.stream(
            "SELECT space, key, value, time, expires_at FROM memory "
            "WHERE list_contains(?::VARCHAR[], space) AND coalesce(expires_at > ?, true) ORDER BY space, key",
            *(list(self.spaces), time.time()),
        ):
            yield SharedLine(space, key, _json(value), instant(at), expires_at and instant(expires_at))
        for user, thread, run, messages in db.stream(
            "SELECT person, thread, run, messages FROM turns WHERE agent = ? ORDER BY seq", self.agent
        ):
            yield ThreadLine(thread, run, decode(messages), user=user)
        for user, item, kind, text, at, key, thread, speaker, meta, sources, distilled in db.stream(
            "SELECT person, id, kind, text, time, key, thread, speaker, meta, sources, "
            f"{IS_DISTILLED} FROM items WHERE agent = $1 ORDER BY serial",
            self.agent,
        ):
            links = _json(meta), _json(sources), distilled
            yield ItemLine(item, kind, text, instant(at), key, thread, speaker, *links, user=user)
        for user, source, relation, target, kind, properties, at in db.stream(
            "SELECT person, source, relation, target, type, properties, time FROM graph WHERE agent = ? ORDER BY ALL",
            self.agent,
        ):
            if relation is None:
                yield EntityLine(source, instant(at), kind, _json(properties), user=user)
            else:
                yield RelationLine(source, relation, target, instant(at), _json(properties), user=user)


def _json(text: str | None) -> Json:
    return decode(text or "null")
