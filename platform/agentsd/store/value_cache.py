"""The writer's own view of values, which spares a read after a write both the projection and the query."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

from agentsd.contracts import events
from agentsd.contracts.events import Entry
from agentsd.contracts.values import JsonObject, decode
from agentsd.store.memory_projections import MEMORY
from agentsd.store.requests import where

if TYPE_CHECKING:
    from agentsd.store.database import Database

VALUE_EVENTS = frozenset({events.MEMORY_SET, events.MEMORY_DELETED, events.SCRATCH_SET})

_MAX_SIZE = 32 << 20
_SIZE_OF_AN_ENTRY, _SIZE_OF_A_HASH = 400, 80
_LOOKUPS_BEFORE_LISTING = 16
_MAX_LISTED = 100_000


class Scope(NamedTuple):
    """Whose values: an agent's, those that it keeps for one user, a shared space's, or one run's scratch values."""

    agent: str | None = None
    user: str | None = None
    space: str | None = None
    run: str | None = None

    @property
    def facts(self) -> JsonObject:
        """How an event's data names it. The rest is in the event's own columns."""
        return {"space": self.space} if self.space else {"user": self.user} if self.user else {}

    @property
    def conditions(self) -> tuple[tuple[str, object], ...]:
        """What picks its rows of the table `memory`."""
        if self.space:
            return (("space = ?", self.space),)
        return ("agent = ?", self.agent), ("coalesce(person, '') = ?", self.user or "")


class Held(NamedTuple):
    value: str
    """As JSON."""
    expires_at: float | None


class ValueCache:
    """Every process's writes pass the one writer, so this is never stale.

    While it is awake it has every write that the table lacks, and so a key that it lacks is looked up as it stands.
    """

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Whatever changes values other than by a committed event calls this."""
        self._awake = False
        self._size = 0
        self._values: dict[tuple[Scope, str], Held | None] = {}
        self._lookups: Counter[Scope] = Counter()
        self._listed: dict[Scope, set[int]] = {}
        """The hashes of a scope's keys. Any that came later are in `_values`."""
        self._calls: dict[str, dict[str, str]] = {}
        self._horizon: str | None = None
        """No run with a later id has made a call that `_calls` lacks."""

    def wake(self, db: Database) -> None:
        if not self._awake:
            db.catch_up([MEMORY])
            self._awake = True

    def trim(self) -> None:
        """Start afresh if it has grown too large. All that was noted must be in the journal."""
        if self._size > _MAX_SIZE:
            self.reset()

    def note(self, entries: Iterable[Entry]) -> None:
        for _, _, run, agent, event_type, _, data, payload in entries if self._awake else ():
            if event_type in VALUE_EVENTS and data:
                facts = decode(data)
                if event_type == events.SCRATCH_SET:
                    scope = Scope(run=run)
                else:
                    scope = Scope(space=facts["space"]) if "space" in facts else Scope(agent, facts.get("user"))
                held = None if event_type == events.MEMORY_DELETED else Held(payload or "null", facts.get("expires_at"))
                self._keep(scope, facts["key"], held)

    def get(self, db: Database, scope: Scope, key: str) -> Held | None:
        if (scope, key) not in self._values:
            self._keep(scope, key, _look_up(db, scope, key) if self._may_have(db, scope, key) else None)
        held = self._values[scope, key]
        return None if held and held.expires_at and held.expires_at <= time.time() else held

    def calls(self, db: Database, run: str) -> dict[str, str]:
        """What each of a run's atomic calls wrote, by its idempotency key. The caller adds its own."""
        if self._horizon is None:
            [(self._horizon,)] = db.rows("SELECT coalesce(max(run), '') FROM events WHERE type = ?", events.MEMORY_SET)
        if run not in self._calls:
            made = "SELECT data ->> 'call' AS call, payload FROM events WHERE run = ? AND type = ? AND call IS NOT NULL"
            self._calls[run] = dict(db.rows(made, run, events.MEMORY_SET)) if run <= (self._horizon or "") else {}
        self._size += _SIZE_OF_AN_ENTRY
        return self._calls[run]

    def _may_have(self, db: Database, scope: Scope, key: str) -> bool:
        """A scope that is often asked for new keys, as to skip what was seen, is listed once to spare queries."""
        self._lookups[scope] += 1
        if self._lookups[scope] == _LOOKUPS_BEFORE_LISTING and not scope.run:
            clause, values = where(*scope.conditions)
            keys = db.rows(f"SELECT key FROM memory {clause} LIMIT {_MAX_LISTED + 1}", *values)
            if len(keys) <= _MAX_LISTED:
                self._listed[scope] = {hash(listed) for (listed,) in keys}
                self._size += _SIZE_OF_A_HASH * len(keys)
        return scope not in self._listed or hash(key) in self._listed[scope]

    def _keep(self, scope: Scope, key: str, held: Held | None) -> None:
        if (scope, key) not in self._values:
            self._size += _SIZE_OF_AN_ENTRY + len(key)
        old, self._values[scope, key] = self._values.get((scope, key)), held
        self._size += (len(held.value) if held else 0) - (len(old.value) if old else 0)


def _look_up(db: Database, scope: Scope, key: str) -> Held | None:
    """Scratch values have no table: they are their run's events, and go when those do."""
    if scope.run:
        latest = "SELECT payload, NULL FROM events WHERE run = ? AND type = ? AND (data ->> 'key') = ?"
        rows = db.rows(f"{latest} ORDER BY seq DESC LIMIT 1", scope.run, events.SCRATCH_SET, key)
    else:
        clause, values = where(("key = ?", key), *scope.conditions)
        rows = db.rows(f"SELECT value, expires_at FROM memory {clause}", *values)
    return next((Held(value or "null", expires_at) for value, expires_at in rows), None)
