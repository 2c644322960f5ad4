"""How many runs ended, how long they worked and what they cost, over time."""

from __future__ import annotations

from bisect import bisect_left
from datetime import datetime
from itertools import accumulate
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from agentsd.contracts.events import instant
from agentsd.store.activity_projections import ACTIVITY, BANDS_PER_DOUBLING
from agentsd.store.requests import Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class Totals(Struct):
    """A run counts once, in the hour in which it last ended. A model's call counts for the agent that made it."""

    runs: int = 0
    failed: int = 0
    p50_seconds: float | None = None
    """Of the time that runs worked, without waits or cancelled runs. It is within a tenth of the exact figure."""
    p95_seconds: float | None = None
    model_calls: int = 0
    tokens: int = 0
    usd: float = 0.0
    unpriced_calls: int = 0


class Activity(Struct, frozen=True):
    total: Totals
    periods: list[tuple[datetime, Totals]]
    """Each with its start, oldest first."""
    agents: dict[str, Totals]
    models: dict[str, Totals]


class ReadActivity(Query[Activity], frozen=True):
    needs = (ACTIVITY,)
    first_hour: int
    hours_each: int
    periods: int
    agent: str | None = None
    split: bool = False

    def run(self, db: Reader) -> Activity:
        def grouped(key: str) -> dict[Any, list[Any]]:
            end = self.first_hour + self.hours_each * self.periods
            clause, values = where(("hour >= ?", self.first_hour), ("hour < ?", end), ("agent = ?", self.agent))
            sums = "sum(count)::BIGINT, sum(tokens)::BIGINT, sum(usd), sum(unpriced)::BIGINT"
            groups: dict[Any, list[Any]] = {}
            for name, *row in db.rows(f"SELECT {key}, band, what, {sums} FROM activity {clause} GROUP BY ALL", *values):
                groups.setdefault(name, []).append(row)
            return groups

        def each(key: str) -> dict[str, Totals]:
            return {name: _totals(rows) for name, rows in sorted(grouped(key).items()) if name} if self.split else {}

        found = grouped(f"(hour - {self.first_hour:d}) // {self.hours_each:d}")
        periods = [
            (instant((self.first_hour + number * self.hours_each) * 3600), _totals(found.get(number, [])))
            for number in range(self.periods)
        ]
        return Activity(
            _totals([row for rows in found.values() for row in rows]), periods, each("agent"), each("model")
        )


def _totals(rows: list[Any]) -> Totals:
    totals = Totals()
    for _, what, count, tokens, usd, unpriced in rows:
        if what == "model":
            totals.model_calls += count
            totals.tokens += tokens
            totals.usd += usd
            totals.unpriced_calls += unpriced
        else:
            totals.runs += count
            totals.failed += count * (what == "failed")
    if timed := sorted((band, count) for band, what, count, *_ in rows if what in ("succeeded", "failed") and count):
        reached = list(accumulate(count for _, count in timed))
        totals.p50_seconds, totals.p95_seconds = (
            2 ** (timed[bisect_left(reached, share * reached[-1])][0] / BANDS_PER_DOUBLING) for share in (0.5, 0.95)
        )
    return totals
