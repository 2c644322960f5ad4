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


class RecentRequests(Query[list[tuple[str, float, str | None]]], frozen=True):
    """The mark and time of each since some time, and the run that it started or moved. Oldest first."""

    since: float

    def run(self, db: Reader) -> list[tuple[str, float, str | None]]:
        return db.rows(
            f"""
            SELECT data ->> 'request' AS request, time, coalesce(run, data ->> 'run') FROM events
            WHERE time > ? AND (type = '{events.REQUEST_ANSWERED}' OR {KEYED_RUNS}) AND request IS NOT NULL
            ORDER BY seq
            """,
            self.since,
        )


class StoredAnswer(Query[str | None], frozen=True):
    """As JSON. None if it has been removed since."""

    request: str
    time: float

    def run(self, db: Reader) -> str | None:
        sql = f"SELECT payload FROM events WHERE time = ? AND type = '{events.REQUEST_ANSWERED}' AND contains(data, ?)"
        return next((payload for (payload,) in db.rows(sql, self.time, self.request)), None)
