"""Requests that show conversations as they were held."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts.values import JsonObject, decode
from agentsd.store.memory_projections import TURNS
from agentsd.store.requests import Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class Thread(Struct, frozen=True):
    """A conversation of one user with one agent."""

    thread: str
    user: str | None
    runs: int
    last_run: str
    last_seq: int


class Turn(Struct, frozen=True):
    """Messages that a run added to a conversation, in the form of OpenAI's chat API."""

    seq: int
    run: str
    messages: list[JsonObject]


class ListThreads(Query[list[Thread]], frozen=True):
    needs = (TURNS,)
    agent: str
    user: str | None
    limit: int
    before: int | None

    def run(self, db: Reader) -> list[Thread]:
        clause, values = where(("agent = ?", self.agent), ("person = ?", self.user))
        earlier, cursor = where(("last_seq < ?", self.before))
        threads = f"""
            SELECT thread, person, count(DISTINCT run), arg_max(run, seq), max(seq) AS last_seq
            FROM turns {clause} GROUP BY thread, person
        """
        rows = db.rows(f"FROM ({threads}) {earlier} ORDER BY last_seq DESC LIMIT ?", *values, *cursor, self.limit)
        return [Thread(*row) for row in rows]


class ReadTurns(Query[list[Turn]], frozen=True):
    needs = (TURNS,)
    agent: str
    thread: str
    user: str | None
    limit: int
    before: int | None

    def run(self, db: Reader) -> list[Turn]:
        clause, values = where(("agent = ?", self.agent), ("thread = ?", self.thread), ("seq < ?", self.before))
        sql = (
            f"SELECT seq, run, messages FROM turns {clause} AND person IS NOT DISTINCT FROM ? ORDER BY seq DESC LIMIT ?"
        )
        return [Turn(seq, run, decode(text)) for seq, run, text in db.rows(sql, *values, self.user, self.limit)[::-1]]
