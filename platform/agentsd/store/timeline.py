"""Requests that read the journal itself."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.store.requests import EVENT_COLUMNS, Query, sql_list, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader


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


class Timeline(Query[list[Row]], frozen=True):
    """The latest events that match, oldest first."""

    limit: int
    agent: str | None = None
    root: str | None = None
    types: tuple[str, ...] | None = None
    before: int | None = None

    def run(self, db: Reader) -> list[Row]:
        clause, values = where(("agent = ?", self.agent), ("root = ?", self.root), ("seq < ?", self.before))
        if self.types:
            clause += f" AND type IN ({', '.join('?' * len(self.types))})"
            values += self.types
        unseen = sql_list((events.RECEIPT, events.REQUEST_ANSWERED))
        sql = f"SELECT {EVENT_COLUMNS} FROM events {clause} AND type NOT IN {unseen} ORDER BY seq DESC LIMIT ?"
        return db.rows(sql, *values, self.limit)[::-1]


class LastSeq(Query[int], frozen=True):
    def run(self, db: Reader) -> int:
        return int(db.rows("SELECT coalesce(max(seq), 0) FROM events")[0][0])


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
