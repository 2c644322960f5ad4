"""Requests about which turns have been distilled."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import Entry
from agentsd.store.item_projections import ITEMS
from agentsd.store.items import ITEM_COLUMNS, Item
from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

MARK = "if(key IS NULL, id, md5(to_json([person, key, text])))"
"""What a distilled turn is known by. One that is sent again under its key gets a new id, and is still the same."""
IS_DISTILLED = f"{MARK} IN (SELECT mark FROM distilled WHERE agent = $1)"

_PENDING = f"WITH pending AS NOT MATERIALIZED (FROM items WHERE agent = $1 AND kind = 'turn' AND NOT {IS_DISTILLED})"
_CHOSEN = "id IN (SELECT unnest($2::VARCHAR[]))"


class Conversation(Struct, frozen=True):
    """The turns of one user on one thread that are not distilled yet, with no long pause between them."""

    user: str | None
    thread: str | None
    turns: list[tuple[str, int]]
    """The id of each, and its size in bytes, oldest first."""
    ended: bool


class Undistilled(Query[list[Conversation]], frozen=True):
    """The conversations that have ended, or are at least so large, in the order of their last turns."""

    needs = (ITEMS,)
    slow = True
    agent: str
    idle: float
    at_least: int

    def run(self, db: Reader) -> list[Conversation]:
        rows = db.rows(
            f"""
            {_PENDING}
            SELECT person, thread, list((id, size) ORDER BY time, serial), max(time) <= $3 - $2 AS ended FROM (
                SELECT *, count(*) FILTER (pause > $2) OVER (PARTITION BY person, thread ORDER BY time, serial) AS nth
                FROM (
                    SELECT serial, id, person, thread, time, strlen(text) AS size,
                        time - lag(time) OVER (PARTITION BY person, thread ORDER BY time, serial) AS pause
                    FROM pending
                )
            ) GROUP BY person, thread, nth HAVING ended OR sum(size) >= $4 ORDER BY max(time), max(serial)
            """,
            *(self.agent, self.idle, time.time(), self.at_least),
        )
        return [Conversation(*row) for row in rows]


class PendingTurns(Query[list[Item]], frozen=True):
    """Those of these turns that still exist and are not distilled, oldest first."""

    needs = (ITEMS,)
    agent: str
    ids: list[str]

    def run(self, db: Reader) -> list[Item]:
        sql = f"{_PENDING} SELECT {ITEM_COLUMNS} FROM pending WHERE {_CHOSEN} ORDER BY time, serial"
        return [Item.of(row) for row in db.rows(sql, self.agent, self.ids)]


class AddDistilled(Command[bool], frozen=True):
    """Mark turns as distilled, with the events that write what came of them.

    False, and nothing is written, if any of them was distilled or deleted meanwhile.
    """

    needs = (ITEMS,)
    agent: str
    user: str | None
    ids: list[str]
    entries: list[Entry]

    def run(self, db: Database) -> bool:
        if db.rows(f"{_PENDING} SELECT count(*) FROM pending WHERE {_CHOSEN}", self.agent, self.ids) != [
            (len(self.ids),)
        ]:
            return False
        marks = f"SELECT agent, person, {MARK} FROM items WHERE agent = $1 AND {_CHOSEN}"
        db.rows(f"INSERT INTO distilled {marks}", self.agent, self.ids)
        db.append(self.entries)
        db.record(events.MEMORY_DISTILLED, {"user": self.user, "turns": len(self.ids)}, agent=self.agent)
        return True
