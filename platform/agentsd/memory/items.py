"""The texts that an agent remembers. A write is an event, so it commits with whatever caused it."""

import os
from collections.abc import Sequence
from datetime import UTC, datetime

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import JsonObject
from agentsd.memory.writes import Record
from agentsd.store.item_projections import MAX_TEXT_LENGTH
from agentsd.store.items import Item, Kind

MAX_LABEL_LENGTH = 1024


def remember(
    record: Record,
    text: str,
    *,
    user: str | None,
    kind: Kind = "note",
    key: str | None = None,
    thread: str | None = None,
    speaker: str | None = None,
    at: datetime | None = None,
    meta: JsonObject | None = None,
    sources: Sequence[str] = (),
    id: str | None = None,
) -> str:
    """Returns the item's id. It replaces the agent's item with that id, and the one with that user, kind and key."""
    if not text.strip() or len(text) > MAX_TEXT_LENGTH:
        raise InvalidInput(f"a text to remember is not blank, and has at most {MAX_TEXT_LENGTH:,} characters")
    labels = {"key": key, "thread": thread, "speaker": speaker}
    for name, label in labels.items():
        if label is not None and not 0 < len(label) <= MAX_LABEL_LENGTH:
            raise InvalidInput(f"a {name} has between 1 and {MAX_LABEL_LENGTH} characters")
    item_id = id or os.urandom(10).hex()
    moment = _timestamp(at) if at else None
    private = {"text": text, **labels, "at": moment, "meta": meta or None, "sources": list(sources) or None}
    record(
        events.MEMORY_REMEMBERED,
        {"id": item_id, "kind": kind, "user": user} | ({} if id else {"new": True}),
        {name: value for name, value in private.items() if value is not None},
    )
    return item_id


def forget(record: Record, item: Item) -> None:
    record(events.MEMORY_FORGOTTEN, {"id": item.id, "kind": item.kind, "user": item.user}, None)


def _timestamp(at: datetime) -> float:
    if not 1 < at.year < 9999:
        raise InvalidInput("`at` must be between the years 2 and 9998")
    return (at if at.tzinfo else at.replace(tzinfo=UTC)).timestamp()
