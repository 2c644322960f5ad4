"""Requests about the API's requests that came with an idempotency key."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.store.requests import Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

KEYED_RUNS = f"type = '{events.RUN_QUEUED}' AND run = root AND contains(data, '\"request\":\"')"


def note_request(db: Database, request: str | None, run: str) -> None:
    """Within the transaction of what a request does to a run, so that a crash cannot come between the two."""
    if request:
        db.record(events.REQUEST_ANSWERED, {"request": request, "run": run})


class PlacesSince(Query[tuple[int, int]], frozen=True):
    """The range of the journal that holds all events since some time."""

    since: float

    def run(self, db: Reader) -> tuple[int, int]:
        [(first, last)] = db.rows("SELECT min(seq), max(seq) FROM events WHERE time > ?", self.since)
        return (first, last + 1) if first else (0, 0)


class RequestsBetween(Query[list[tuple[str, float, str | None]]], frozen=True):
    """The mark and time of each in a range of the journal, and the run that it started or moved. Oldest first."""

    start: int
    stop: int

    def run(self, db: Reader) -> list[tuple[str, float, str | None]]:
        return db.rows(
            f"""
            SELECT data ->> 'request' AS request, time, coalesce(run, data ->> 'run') FROM events
            WHERE seq >= {self.start:d} AND seq < {self.stop:d}
                AND (type = '{events.REQUEST_ANSWERED}' OR {KEYED_RUNS}) AND request IS NOT NULL
            ORDER BY seq
            """
        )


class StoredAnswer(Query[str | None], frozen=True):
    """As JSON. None if it has been removed since."""

    request: str
    time: float

    def run(self, db: Reader) -> str | None:
        sql = f"SELECT payload FROM events WHERE time = ? AND type = '{events.REQUEST_ANSWERED}' AND contains(data, ?)"
        return next((payload for (payload,) in db.rows(sql, self.time, self.request)), None)
