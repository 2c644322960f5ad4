"""Requests about what reached the triggers, and about the ids by which a repeat is known."""

from __future__ import annotations

import hashlib
import time
from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict
from agentsd.contracts.events import Row
from agentsd.contracts.values import JsonObject, decode, digest, encode
from agentsd.store.requests import EVENT_COLUMNS, Command, Query, sql_list, where
from agentsd.store.trigger_projections import FIRINGS, TAKEN

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

REMEMBERED_FOR = 7 * 86400
"""How long an id is remembered. GitHub and Stripe redeliver for three days."""


def hashed_id(scope: str, name: str) -> int:
    return int.from_bytes(hashlib.blake2b(encode([scope, name]).encode(), digest_size=16).digest())


class ListFirings(Query[list[Row]], frozen=True):
    """The newest first. Only one that is asked for by its number comes with its payload."""

    limit: int
    trigger: str | None = None
    type: str | None = None
    before: int | None = None
    seq: int | None = None

    def run(self, db: Reader) -> list[Row]:
        clause, values = where(
            ("place = ?", self.trigger), ("type = ?", self.type), ("seq < ?", self.before), ("seq = ?", self.seq)
        )
        columns = EVENT_COLUMNS if self.seq is not None else EVENT_COLUMNS.replace("payload", "NULL")
        sql = f"SELECT {columns} FROM events {clause} AND type IN {sql_list(FIRINGS)} ORDER BY seq DESC LIMIT ?"
        return db.rows(sql, *values, self.limit)


class TakenIds(Query[list[tuple[int, list[int]]]], frozen=True):
    """The ids that are still remembered, by the day on which they came."""

    needs = (TAKEN,)

    def run(self, db: Reader) -> list[tuple[int, list[int]]]:
        by_day = "SELECT floor(time / 86400)::INTEGER, list(id) FROM taken WHERE time > ? GROUP BY 1"
        return db.rows(by_day, time.time() - REMEMBERED_FOR)


class OutcomeOf(Query[list[str | None]], frozen=True):
    """What came of the delivery with this id, if there was one."""

    needs = (TAKEN,)
    id: str

    def run(self, db: Reader) -> list[str | None]:
        found = "SELECT outcome FROM taken WHERE id = ?::UHUGEINT ORDER BY time DESC LIMIT 1"
        return [outcome for (outcome,) in db.rows(found, self.id)]


class EmitOnce(Command[bool], frozen=True):
    """Send an event, unless one with that id has been sent."""

    needs = (TAKEN,)
    id: str
    data: JsonObject
    payload: str

    def run(self, db: Database) -> bool:
        content = digest([self.data["channel"], decode(self.payload)])
        for earlier in OutcomeOf(self.id).run(db):
            if earlier != content:
                raise Conflict("this key was used for another event")
            return False
        db.record(events.EMITTED, self.data | {"ids": [self.id], "digest": content}, decode(self.payload))
        return True
