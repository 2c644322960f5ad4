"""Requests about values by key."""

from __future__ import annotations

import time
from datetime import datetime
from typing import TYPE_CHECKING, Generic, TypeVar

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.events import Entry, instant
from agentsd.contracts.values import Json, decode, encode, type_name
from agentsd.store.memory_projections import MEMORY, REMOVE_EXPIRED
from agentsd.store.requests import Command, Query, Request, where
from agentsd.store.value_cache import Scope

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_Result = TypeVar("_Result")

MAX_PAGE_CHARACTERS = 4 << 20
_LARGEST_NUMBER = 2**63 - 1


class KeyRequest(Request[_Result], Generic[_Result], frozen=True):
    """Decided by the writer, from its cache of values. All that have queued up share one commit.

    Sending one twice does no harm, so it leaves no receipt.
    """

    scope: Scope
    key: str

    def decide(self, db: Database) -> tuple[_Result, list[Entry]]:
        raise TypeError(f"{type(self).__name__} does not say how it runs")


class GetValue(KeyRequest[str | None], frozen=True):
    """Gives JSON, or None if the key is not set."""

    def decide(self, db: Database) -> tuple[str | None, list[Entry]]:
        held = db.values.get(db, self.scope, self.key)
        return held.value if held else None, []


class Call(Struct, frozen=True):
    """The tool call that a change is made for. Made again, it changes nothing and gives the same answer."""

    root: str
    run: str
    agent: str
    idempotency_key: str

    def setting(self, scope: Scope, key: str, value: str, expires_at: float | None) -> Entry:
        facts = {"key": key, **scope.facts, "call": self.idempotency_key}
        data = encode(facts | {"expires_at": expires_at} if expires_at else facts)
        return time.time(), self.root, self.run, self.agent, events.MEMORY_SET, None, data, value


class Increment(KeyRequest[str], frozen=True):
    """Gives the sum as JSON. A key that is set keeps its own expiry."""

    by: int | float
    expires_at: float | None
    call: Call

    def decide(self, db: Database) -> tuple[str, list[Entry]]:
        made = db.values.calls(db, self.call.run)
        if total := made.get(self.call.idempotency_key):
            return total, []
        held = db.values.get(db, self.scope, self.key)
        total = made[self.call.idempotency_key] = encode(self._added_to(decode(held.value) if held else 0))
        return total, [self.call.setting(self.scope, self.key, total, held.expires_at if held else self.expires_at)]

    def _added_to(self, number: Json) -> Json:
        if type(number) not in (int, float):
            raise InvalidInput(f"the value under '{self.key}' is not a number; its type is {type_name(number)}")
        if max(abs(number), abs(self.by)) > _LARGEST_NUMBER or abs(number + self.by) > _LARGEST_NUMBER:
            raise InvalidInput(f"the value under '{self.key}' would be too large a number")
        return number + self.by


class SetIfAbsent(KeyRequest[bool], frozen=True):
    """True if it was this call that set the key."""

    value: str
    expires_at: float | None
    call: Call

    def decide(self, db: Database) -> tuple[bool, list[Entry]]:
        made = db.values.calls(db, self.call.run)
        if self.call.idempotency_key in made or db.values.get(db, self.scope, self.key):
            return self.call.idempotency_key in made, []
        made[self.call.idempotency_key] = "true"
        return True, [self.call.setting(self.scope, self.key, self.value, self.expires_at)]


class MemoryItem(Struct, frozen=True):
    key: str
    value: Json
    updated_at: datetime
    expires_at: datetime | None = None


def _matching(scope: Scope, prefix: str, after: str) -> tuple[str, list[object]]:
    return where(
        *scope.conditions,
        ("(expires_at IS NULL OR expires_at > ?)", time.time()),
        ("starts_with(key, ?)", prefix or None),
        ("key > ?", after or None),
    )


class ListKeys(Query[list[str]], frozen=True):
    needs = (MEMORY,)
    scope: Scope
    prefix: str
    after: str
    limit: int

    def run(self, db: Reader) -> list[str]:
        clause, values = _matching(self.scope, self.prefix, self.after)
        return [key for (key,) in db.rows(f"SELECT key FROM memory {clause} ORDER BY key LIMIT ?", *values, self.limit)]


class ListValues(Query[list[MemoryItem]], frozen=True):
    """In the order of their keys. A page of large values ends early, so only an empty page is the last."""

    needs = (MEMORY,)
    scope: Scope
    prefix: str
    after: str
    limit: int
    words: tuple[str, ...] = ()
    """Each must occur in the key or the value, whatever its case and accents."""

    def run(self, db: Reader) -> list[MemoryItem]:
        clause, values = _matching(self.scope, self.prefix, self.after)
        for word in self.words:
            clause += " AND contains(lower(strip_accents(concat(to_json(key), value))), lower(strip_accents(?)))"
            values.append(encode(word)[1:-1])
        rows = db.rows(
            f"""
            WITH page AS (
                SELECT id FROM (
                    SELECT rowid AS id, key, coalesce(strlen(value), 0) AS size
                    FROM memory {clause} ORDER BY key LIMIT ?
                ) QUALIFY sum(size) OVER (ORDER BY key) - size < {MAX_PAGE_CHARACTERS}
            )
            SELECT key, value, time, expires_at FROM memory WHERE rowid IN (FROM page) ORDER BY key
            """,
            *values,
            self.limit,
        )
        return [
            MemoryItem(key, decode(value or "null"), instant(at), expires_at and instant(expires_at))
            for key, value, at, expires_at in rows
        ]


class ListSpaces(Query[list[str]], frozen=True):
    needs = (MEMORY,)

    def run(self, db: Reader) -> list[str]:
        return [space for (space,) in db.rows("SELECT DISTINCT space FROM memory WHERE space IS NOT NULL ORDER BY 1")]


class RemoveExpired(Command[None], frozen=True):
    needs = (MEMORY,)

    def run(self, db: Database) -> None:
        db.rows(REMOVE_EXPIRED)
