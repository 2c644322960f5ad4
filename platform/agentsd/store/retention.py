"""Requests that remove what is old. Queries find it beside the writer, and short commands remove it."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from agentsd.contracts import events
from agentsd.store.channels import ReadCursor
from agentsd.store.deliveries import REMEMBERED_FOR
from agentsd.store.projections import PROJECTIONS, RUNS
from agentsd.store.requests import Command, Query, sql_list
from agentsd.store.runs import UNFINISHED

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

COUNTERS_KEPT = 8 * 86400
"""The longest period of a limit is a week."""
_RECEIPTS_KEPT = 86400


class ExpiredRuns(Query[list[str]], frozen=True):
    """The top runs that may go, each with all that it called.

    A run started in the background is a top run with a parent. It stays while an ancestor is unfinished, and its
    ancestors stay while it does, since it counts against their budgets.
    """

    needs = (RUNS,)
    slow = True
    before: float
    limit: int

    def run(self, db: Reader) -> list[str]:
        rows = db.rows(
            f"""
            WITH RECURSIVE links AS (
                SELECT child.id AS child, parent.root AS parent
                FROM runs AS child JOIN runs AS parent ON parent.id = (child.origin ->> 'parent')
                WHERE child.id = child.root
            ), live(root) AS (
                SELECT root FROM runs WHERE {UNFINISHED}
                UNION SELECT child FROM links JOIN live ON live.root = links.parent
            ), kept(root) AS (
                SELECT root FROM runs WHERE changed_at >= ? OR root IN (SELECT root FROM live)
                UNION SELECT parent FROM links JOIN kept ON kept.root = links.child
            )
            SELECT id FROM runs WHERE id = root AND id NOT IN (SELECT root FROM kept) ORDER BY id LIMIT ?
            """,
            self.before,
            self.limit,
        )
        return [run_id for (run_id,) in rows]


class RemovedRuns(Struct, frozen=True):
    runs: list[tuple[str, str | None, str]]
    """The agent's identity, the user and the top run of each."""
    events: int


class RemoveRuns(Command[RemovedRuns], frozen=True):
    """One that has been resumed since it was found is left."""

    needs = PROJECTIONS
    roots: list[str]
    before: float

    def run(self, db: Database) -> RemovedRuns:
        among = "root BETWEEN ? AND ? AND root IN (SELECT unnest(?::VARCHAR[]))"
        span = min(self.roots), max(self.roots)
        changed = f"SELECT root FROM runs WHERE {among} AND ({UNFINISHED} OR changed_at >= ?)"
        roots = list(set(self.roots) - {root for (root,) in db.rows(changed, *span, self.roots, self.before)})
        runs = db.rows(f"DELETE FROM runs WHERE {among} RETURNING agent, origin ->> 'user', root", *span, roots)
        db.rows(f"DELETE FROM waits WHERE {among}", *span, roots)
        [(count,)] = db.rows(f"DELETE FROM events WHERE {among}", *span, roots)
        db.record(events.TIDIED, {"runs": len(runs), "events": count})
        return RemovedRuns(runs, count)


class ExpiredEvents(Query[list[int]], frozen=True):
    """The old events that belong to no run, and that nothing still depends on."""

    needs = (RUNS,)
    slow = True
    before: float
    limit: int

    def run(self, db: Reader) -> list[int]:
        alerts = sql_list((events.ALERT_SENT, events.ALERT_FAILED))
        latest_matters = sql_list((events.SERVER_STARTED, events.RELOAD_CHANGED, events.TIDIED, events.DISPATCHED))
        rows = db.rows(
            f"""
            SELECT seq FROM events
            WHERE root IS NULL AND time < ? AND type != '{events.REVISION_APPLIED}'
                AND (run IS NULL OR run NOT IN (SELECT id FROM runs))
                AND NOT (type = '{events.RECEIPT}' AND time > ?)
                AND seq NOT IN (SELECT max(seq) FROM events WHERE type IN {latest_matters} GROUP BY type)
                AND seq NOT IN (SELECT max(seq) FROM events WHERE type IN {alerts} GROUP BY data ->> 'receiver')
                AND NOT (type = '{events.EMITTED}' AND seq > ?)
            ORDER BY seq LIMIT ?
            """,
            self.before,
            time.time() - _RECEIPTS_KEPT,
            ReadCursor().run(db).through,
            self.limit,
        )
        return [seq for (seq,) in rows]


class RemoveEvents(Command[int], frozen=True):
    needs = PROJECTIONS
    seqs: list[int]

    def run(self, db: Database) -> int:
        among = "seq BETWEEN ? AND ? AND seq IN (SELECT unnest(?::BIGINT[]))"
        [(count,)] = db.rows(f"DELETE FROM events WHERE {among}", min(self.seqs), max(self.seqs), self.seqs)
        db.record(events.TIDIED, {"runs": 0, "events": count})
        return int(count)


class RemoveRows(Command[int], frozen=True):
    """Remove what has expired, or counts that no longer count."""

    needs = PROJECTIONS
    table: Literal["cache", "schedules", "taken", "uses", "leases"]
    limit: int

    def run(self, db: Database) -> int:
        if self.table in ("cache", "schedules"):
            spent, moment = "expires_at < ?", time.time()
        elif self.table == "taken":
            spent, moment = "time < ?", time.time() - REMEMBERED_FOR
        else:
            drawn_on = (
                "SELECT id FROM runs UNION ALL SELECT unnest(terms ->> '$.heritage.budgets[*].run') FROM schedules"
            )
            run_id = "regexp_extract(counter, '^run:([^ ]+) ', 1)"
            spent, moment = f"time < ? AND {run_id} NOT IN ({drawn_on})", time.time() - COUNTERS_KEPT
        some = f"SELECT rowid FROM {self.table} WHERE {spent} LIMIT ?"
        return int(db.rows(f"DELETE FROM {self.table} WHERE rowid IN ({some})", moment, self.limit)[0][0])
