"""Requests that read the journal itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.store.requests import BRIEF_PAYLOAD, EVENT_COLUMNS, Query, sql_list, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader

_UNSEEN = (events.RECEIPT, events.REQUEST_ANSWERED)


class RunEvents(Query[list[Row]], frozen=True):
    """The events of a run and its descendants, oldest first."""

    root: str
    after: int = 0
    types: tuple[str, ...] | None = None
    limit: int | None = None

    def run(self, db: Reader) -> list[Row]:
        clause, values = where(("root = ?", self.root), ("seq > ?", self.after), ("type IN ?", self.types))
        limit = f"LIMIT {self.limit:d}" if self.limit else ""
        return db.rows(f"SELECT {EVENT_COLUMNS} FROM events {clause} ORDER BY seq {limit}", *values)


class EventsOfRuns(Query[dict[str, list[Row]]], frozen=True):
    """What `RunEvents` gives for each of these."""

    roots: list[str]

    def run(self, db: Reader) -> dict[str, list[Row]]:
        found: dict[str, list[Row]] = {}
        sql = f"SELECT {EVENT_COLUMNS} FROM events WHERE root IN (SELECT unnest(?::VARCHAR[])) ORDER BY seq"
        for row in db.rows(sql, self.roots):
            found.setdefault(row[2], []).append(row)
        return found


class Timeline(Query[list[Row]], frozen=True):
    """The latest events that match, oldest first."""

    limit: int
    agent: str | None = None
    root: str | None = None
    types: tuple[str, ...] | None = None
    before: int | None = None
    brief: bool = False

    def run(self, db: Reader) -> list[Row]:
        clause, values = where(("agent = ?", self.agent), ("root = ?", self.root), ("seq < ?", self.before))
        if self.types:
            wanted = [it for it in self.types if it not in _UNSEEN] or [""]
            clause, values = f"{clause} AND type IN ({', '.join('?' * len(wanted))})", [*values, *wanted]
        else:
            clause += f" AND type NOT IN {sql_list(_UNSEEN)}"
        sql = f"SELECT {EVENT_COLUMNS} FROM events {clause} ORDER BY seq DESC LIMIT ?"
        if self.brief:
            sql = f"SELECT * REPLACE ({BRIEF_PAYLOAD} AS payload) FROM ({sql}) ORDER BY seq DESC"
        return db.rows(sql, *values, self.limit)[::-1]


class LastSeq(Query[int], frozen=True):
    def run(self, db: Reader) -> int:
        # Once events have been removed, `max` reads the whole journal.
        return next((int(seq) for (seq,) in db.rows("SELECT seq FROM events ORDER BY seq DESC LIMIT 1")), 0)


class RulesUsed(Query[list[tuple[str, str, float]]], frozen=True):
    """Each agent and rule, with the time of the last call that the rule let through."""

    def run(self, db: Reader) -> list[tuple[str, str, float]]:
        passed = sql_list((events.TOOL_STARTED, events.TOOL_ADMITTED))
        return db.rows(
            f"""
            SELECT agent, rule, max(time) FROM (
                SELECT agent, unnest(data ->> '$.rules[*]') AS rule, time
                FROM (SELECT agent, data, max(time) AS time FROM events WHERE type IN {passed} GROUP BY ALL)
            ) GROUP BY ALL
            """
        )
