"""Requests about what agents remember: values by key, and conversations."""

from __future__ import annotations

from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict
from agentsd.contracts.events import instant
from agentsd.contracts.values import Json, JsonObject, decode
from agentsd.store.memory_projections import MEMORY, TURNS
from agentsd.store.requests import Command, Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_MAX_TURNS = 1000
_MAX_THREAD_CHARACTERS = 8_000_000


class MemoryItem(Struct, frozen=True):
    key: str
    value: Json
    updated_at: datetime


class ReadMemory(Query[list[MemoryItem]], frozen=True):
    """An agent's values in the order of their keys: the one with that key, or those with that prefix."""

    needs = (MEMORY,)
    agent: str
    key: str | None = None
    prefix: str | None = None
    after: str | None = None
    limit: int | None = None

    def run(self, db: Reader) -> list[MemoryItem]:
        clause, values = where(
            ("agent = ?", self.agent),
            ("key = ?", self.key),
            ("starts_with(key, ?)", self.prefix),
            ("key > ?", self.after),
        )
        order = "" if self.key is not None else "ORDER BY key" + (f" LIMIT {self.limit:d}" if self.limit else "")
        rows = db.rows(f"SELECT key, value, time FROM memory {clause} {order}", *values)
        return [MemoryItem(key, decode(value or "null"), instant(time)) for key, value, time in rows]


class ReadThread(Query[list[list[JsonObject]]], frozen=True):
    """The latest part of a user's conversation, as the messages of each run on it, oldest first."""

    needs = (TURNS,)
    agent: str
    thread: str
    user: str | None
    without_run: str

    def run(self, db: Reader) -> list[list[JsonObject]]:
        rows = db.rows(
            f"""
            SELECT run, messages, sum(length(messages)) OVER (ORDER BY seq DESC) AS size FROM (
                SELECT seq, run, messages FROM turns
                WHERE agent = ? AND thread = ? AND person IS NOT DISTINCT FROM ? AND run != ?
                ORDER BY seq DESC LIMIT {_MAX_TURNS}
            ) QUALIFY size - length(messages) < {_MAX_THREAD_CHARACTERS} ORDER BY seq
            """,
            *(self.agent, self.thread, self.user, self.without_run),
        )
        by_run: dict[str, list[JsonObject]] = {}
        for run, messages, _ in rows:
            by_run.setdefault(run, []).extend(decode(messages))
        return [messages for messages in by_run.values() if messages[0]["role"] == "user"]


class Holding(Struct, frozen=True):
    """How much one agent remembers."""

    agent: str
    keys: int
    threads: int


class CountMemory(Query[list[Holding]], frozen=True):
    needs = (MEMORY, TURNS)

    def run(self, db: Reader) -> list[Holding]:
        rows = db.rows(
            """
            SELECT agent, coalesce(keys, 0), coalesce(threads, 0)
            FROM (SELECT agent, count(*) AS keys FROM memory GROUP BY agent)
            FULL JOIN (SELECT agent, count(DISTINCT thread) AS threads FROM turns GROUP BY agent) USING (agent)
            ORDER BY agent
            """
        )
        return [Holding(*row) for row in rows]


class PruneMemory(Command[None], frozen=True):
    """Delete all that these agents remember, unless a revision later than the one that lacks them was applied."""

    needs = (MEMORY, TURNS)
    agents: list[str]
    revision: int
    by: str

    def run(self, db: Database) -> None:
        if db.rows("SELECT 1 FROM revisions WHERE number > ?", self.revision):
            raise Conflict("a revision was applied meanwhile, so nothing was deleted; try again")
        for agent in self.agents:
            db.rows("DELETE FROM memory WHERE agent = ?", agent)
            db.rows("DELETE FROM turns WHERE agent = ?", agent)
            db.record(events.MEMORY_PRUNED, {"by": self.by}, agent=agent)
