"""Counters that hold across runs, processes and restarts."""

from __future__ import annotations

import time
from collections import defaultdict
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.values import encode
from agentsd.store.projections import USES
from agentsd.store.requests import Command, Query

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_DUST = 1e-6
_AMONG = """counter IN (SELECT unnest(from_json(?, '["VARCHAR"]')))"""


class Allowance(Struct, frozen=True):
    """At most `most` in any `period` of seconds."""

    counter: str
    most: float
    period: float


class Use(Command[Allowance | None], frozen=True):
    """Count one use against every allowance, or none and return one that is spent."""

    needs = (USES,)
    allowances: list[Allowance]
    agent: str

    def run(self, db: Database) -> Allowance | None:
        for allowance in self.allowances:
            recent = "SELECT coalesce(sum(amount), 0) FROM uses WHERE counter = ? AND time > ?"
            [(used,)] = db.rows(recent, allowance.counter, time.time() - allowance.period)
            if used + 1 > allowance.most:
                return allowance
        counters = {allowance.counter for allowance in self.allowances}
        db.record(events.LIMIT_USED, {"amounts": [(counter, 1) for counter in counters]}, agent=self.agent)
        return None


class Want(Struct, frozen=True):
    counter: str
    limit: float
    ceiling: float | None
    """How far the owner wants to be able to spend. None is `extra` beyond what it has spent."""
    extra: float


class Granted(Struct, frozen=True):
    ceiling: float
    spent: float
    """By the owner."""
    held_elsewhere: float


class Lease(Command[list[Granted]], frozen=True):
    """Set how much of each budget an owner may spend. What others have spent, or hold while they live, is not free."""

    needs = (USES,)
    owner: str
    wants: list[Want]

    def run(self, db: Database) -> list[Granted]:
        counters = encode([want.counter for want in self.wants])
        totals = db.rows(f"SELECT counter, owner, sum(amount) FROM uses WHERE {_AMONG} GROUP BY ALL", counters)
        spent = {(counter, owner): amount for counter, owner, amount in totals}
        latest = f"SELECT counter, owner, ceiling FROM leases WHERE {_AMONG}"
        held, by_all = defaultdict[str, float](float), defaultdict[str, float](float)
        for counter, _, amount in totals:
            by_all[counter] += amount
        for counter, owner, ceiling in db.rows(latest, counters):
            unspent = ceiling - spent.get((counter, owner), 0.0)
            if owner != self.owner and unspent > _DUST and db.folder.is_alive(owner):
                held[counter] += unspent
        grants = []
        for want in self.wants:
            mine = spent.get((want.counter, self.owner), 0.0)
            others = by_all[want.counter] - mine
            wanted = mine + want.extra if want.ceiling is None else want.ceiling
            grants.append(Granted(min(wanted, want.limit - others - held[want.counter]), mine, held[want.counter]))
        db.rows(f"DELETE FROM leases WHERE {_AMONG} AND owner = ?", counters, self.owner)
        db.rows(
            "INSERT INTO leases SELECT r[1], ?, r[2]::DOUBLE, ? "
            """FROM (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS r)""",
            time.time(),
            self.owner,
            encode([(want.counter, it.ceiling) for want, it in zip(self.wants, grants, strict=True)]),
        )
        return grants


class ReadSpentElsewhere(Query[dict[str, float]], frozen=True):
    """What all other owners have spent of each of these budgets."""

    needs = (USES,)
    owner: str
    counters: list[str]

    def run(self, db: Reader) -> dict[str, float]:
        totals = f"SELECT counter, sum(amount) FROM uses WHERE {_AMONG} AND owner IS DISTINCT FROM ? GROUP BY ALL"
        return dict(db.rows(totals, encode(self.counters), self.owner))
