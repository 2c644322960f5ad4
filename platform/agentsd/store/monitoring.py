"""Requests of those who watch the journal: alerts, health, logs and traces."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.runs import Origin
from agentsd.store.projections import RUNS, WAITS
from agentsd.store.requests import EVENT_COLUMNS, Query, sql_list
from agentsd.store.timeline import LastSeq

if TYPE_CHECKING:
    from agentsd.store.database import Reader

UNWANTED_SKIPS = ("overlap", "stopped", "backlog")
"""The causes of a skipped tick that nobody asked for."""

_LAST_START = f"SELECT coalesce(max(seq), 0) FROM events WHERE type = '{events.SERVER_STARTED}'"


class Page(Struct, frozen=True):
    rows: list[Row]
    through: int
    """The journal has been read this far."""
    more: bool


class ReadOn(Query[Page], frozen=True):
    """The first events of some types that follow a place in the journal."""

    after: int
    types: tuple[str, ...]
    payloads: bool = False
    limit: int = 1000

    def run(self, db: Reader) -> Page:
        last = LastSeq().run(db)
        columns = EVENT_COLUMNS if self.payloads else EVENT_COLUMNS.replace("payload", "NULL")
        rows = db.rows(
            f"SELECT {columns} FROM events WHERE seq > ? AND seq <= ? AND type IN ? ORDER BY seq LIMIT ?",
            *(self.after, last, self.types, self.limit),
        )
        more = len(rows) == self.limit
        return Page(rows, rows[-1][0] if more else last, more)


class LastStart(Query[int], frozen=True):
    """The place in the journal at which a server last started."""

    def run(self, db: Reader) -> int:
        return int(db.rows(_LAST_START)[0][0])


class LatestHealth(Query[list[Row]], frozen=True):
    """The last word on each thing since a server last started, and since some time.

    A new process takes models and toolsets to be up, but goes on from what the journal says of embeddings.
    """

    since: float

    def run(self, db: Reader) -> list[Row]:
        return db.rows(
            f"""
            SELECT {EVENT_COLUMNS} FROM events
            WHERE type IN {sql_list(events.HEALTH)}
                AND (type = '{events.EMBEDDING_HEALTH}' OR (seq > ({_LAST_START}) AND time > ?))
            QUALIFY seq = max(seq) OVER (PARTITION BY type, data ->> 'name')
            """,
            self.since,
        )


class AlertCursors(Query[dict[str, int]], frozen=True):
    """How far each receiver has been told of the journal. One that was removed is left out."""

    def run(self, db: Reader) -> dict[str, int]:
        rows = db.rows(
            f"""
            SELECT data ->> 'receiver', (arg_max(data, seq) ->> 'through')::BIGINT FROM events
            WHERE type IN {sql_list((events.ALERT_SENT, events.ALERT_FAILED))} GROUP BY ALL
            """
        )
        return {receiver: through for receiver, through in rows if through is not None}


class SkipsInARow(Query[dict[str, int]], frozen=True):
    """By trigger, the unwanted skips since it last fired, as of a place in the journal."""

    slow = True
    through: int

    def run(self, db: Reader) -> dict[str, int]:
        rows = db.rows(
            f"""
            WITH fired AS (
                SELECT place, max(seq) AS last FROM events
                WHERE type = '{events.TRIGGER_FIRED}' AND seq <= $1 GROUP BY place
            )
            SELECT place, count(*) FROM events LEFT JOIN fired USING (place)
            WHERE type = '{events.TRIGGER_SKIPPED}' AND seq <= $1 AND seq > coalesce(last, 0)
                AND (data ->> 'tick') IS NOT NULL AND (data ->> 'cause') IN {sql_list(UNWANTED_SKIPS)}
            GROUP BY place
            """,
            self.through,
        )
        return dict(rows)


class Unanswered(Query[dict[int, str]], frozen=True):
    """Those of these waits that are still open, each with the agent of the run at its top."""

    needs = (RUNS, WAITS)
    ids: list[int]

    def run(self, db: Reader) -> dict[int, str]:
        among = "waits.seq IN (SELECT unnest(?::BIGINT[])) AND answer IS NULL"
        sql = f"SELECT waits.seq, runs.agent FROM waits JOIN runs ON runs.id = waits.root WHERE {among}"
        return dict(db.rows(sql, self.ids))


class Beginning(Struct, frozen=True):
    root: str
    origin: Origin
    at: float


class Beginnings(Query[dict[str, Beginning]], frozen=True):
    """How each of these runs began."""

    needs = (RUNS,)
    ids: list[str]

    def run(self, db: Reader) -> dict[str, Beginning]:
        among = "id BETWEEN ? AND ? AND id IN (SELECT unnest(?::VARCHAR[]))"
        span = min(self.ids, default=""), max(self.ids, default="")
        rows = db.rows(f"SELECT id, root, origin, created_at FROM runs WHERE {among}", *span, self.ids)
        origin = msgspec.json.Decoder(Origin).decode
        return {run_id: Beginning(root, origin(text), at) for run_id, root, text, at in rows}
