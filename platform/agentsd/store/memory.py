"""Requests about conversations, and about all that an agent remembers."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict
from agentsd.contracts.values import JsonObject, decode
from agentsd.store.item_projections import ITEMS
from agentsd.store.memory_projections import GRAPH, MEMORY, TURNS
from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

REMEMBERED = (MEMORY, TURNS, ITEMS, GRAPH)

_MAX_TURNS = 1000
_MAX_THREAD_CHARACTERS = 8_000_000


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
    items: int = 0
    graph: int = 0
    """Its entities and relations."""


class CountMemory(Query[list[Holding]], frozen=True):
    needs = REMEMBERED

    def run(self, db: Reader) -> list[Holding]:
        rows = db.rows(
            """
            SELECT agent, coalesce(keys, 0), coalesce(threads, 0), coalesce(texts, 0), coalesce(facts, 0)
            FROM (SELECT agent, count(*) AS keys FROM memory WHERE space IS NULL GROUP BY agent)
            FULL JOIN (SELECT agent, count(DISTINCT thread) AS threads FROM turns GROUP BY agent) USING (agent)
            FULL JOIN (SELECT agent, count(*) AS texts FROM items WHERE kind != 'segment' GROUP BY agent) USING (agent)
            FULL JOIN (SELECT agent, count(*) AS facts FROM graph GROUP BY agent) USING (agent)
            ORDER BY agent
            """
        )
        return [Holding(*row) for row in rows]


def clear(db: Database, agent: str) -> None:
    """Delete all that an agent remembers. The projections in `REMEMBERED` must be level."""
    for table in ("memory", "turns", "items", "vectors", "distilled", "graph"):
        db.rows(f"DELETE FROM {table} WHERE agent = ?", agent)
    db.values.reset()


class PruneMemory(Command[None], frozen=True):
    """Delete all that these agents remember, unless a revision later than the one that lacks them was applied."""

    needs = REMEMBERED
    agents: list[str]
    revision: int
    by: str

    def run(self, db: Database) -> None:
        if db.rows("SELECT 1 FROM revisions WHERE number > ?", self.revision):
            raise Conflict("a revision was applied meanwhile, so nothing was deleted; try again")
        for agent in self.agents:
            clear(db, agent)
            db.record(events.MEMORY_PRUNED, {"by": self.by}, agent=agent)
