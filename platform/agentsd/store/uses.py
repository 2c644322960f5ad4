"""Counters that hold across runs, processes and restarts."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.store.projections import USES
from agentsd.store.requests import Command

if TYPE_CHECKING:
    from agentsd.store.database import Database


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
