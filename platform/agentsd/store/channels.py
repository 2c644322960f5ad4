"""Requests that read the journal as a queue of events for the triggers."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.channels import MAX_DATA_BYTES
from agentsd.contracts.events import Row
from agentsd.store.requests import EVENT_COLUMNS, Query

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class Cursor(Struct, frozen=True):
    """The data of an `event.dispatched`."""

    through: int = 0
    revision: int = 0
    """The one that was live at that point."""


class ReadCursor(Query[Cursor], frozen=True):
    def run(self, db: Reader) -> Cursor:
        rows = db.rows("SELECT data FROM events WHERE type = ? ORDER BY seq DESC LIMIT 1", events.DISPATCHED)
        return msgspec.json.decode(rows[0][0], type=Cursor) if rows else Cursor()


class Batch(Struct, frozen=True):
    rows: list[Row]
    through: int
    """The journal has no others up to here."""


class EventsAfter(Query[Batch], frozen=True):
    """The next events of these types, but none that follows a change of revision. An outsize payload is left out."""

    after: int
    types: tuple[str, ...]
    limit: int

    def run(self, db: Reader) -> Batch:
        [(last, change)] = db.rows(
            "SELECT max(seq), min(seq) FILTER (type = ?) FROM events WHERE seq > ?", events.REVISION_APPLIED, self.after
        )
        end = change or last or self.after
        next_ones = "SELECT seq FROM events WHERE seq > ? AND seq <= ? AND type IN ? ORDER BY seq LIMIT ?"
        seqs = [
            seq for (seq,) in db.rows(next_ones, self.after, end, [*self.types, events.REVISION_APPLIED], self.limit)
        ]
        if not seqs:
            return Batch([], end)
        columns = EVENT_COLUMNS.replace(
            "payload", f"CASE WHEN strlen(payload) <= {2 * MAX_DATA_BYTES} THEN payload END"
        )
        among = f"seq BETWEEN {seqs[0]} AND {seqs[-1]} AND seq IN ({', '.join(map(str, seqs))})"
        rows = db.rows(f"SELECT {columns} FROM events WHERE {among} ORDER BY seq")
        return Batch(rows, seqs[-1] if len(seqs) == self.limit else end)
