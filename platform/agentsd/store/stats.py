"""Figures about runs, models and tools."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.store import views
from agentsd.store.projections import RUNS
from agentsd.store.requests import Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class RunStats(Struct, frozen=True):
    agent: str
    runs: int
    by_status: dict[str, int]
    p50_seconds: float | None
    p95_seconds: float | None


class Spending(Struct, frozen=True):
    """What an agent's own calls of one model used. Those of its sub-agents count as theirs."""

    agent: str
    model: str
    calls: int
    input_tokens: int
    output_tokens: int
    usd: float
    unpriced_calls: int


class ModelStats(Struct, frozen=True):
    model: str
    calls: int
    failures: int
    p50_seconds: float | None
    p95_seconds: float | None


class ToolStats(Struct, frozen=True):
    tool: str
    calls: int
    failures: int
    denials: int
    p50_seconds: float | None
    p95_seconds: float | None


class Stats(Struct, frozen=True):
    runs: list[RunStats] = []
    spending: list[Spending] = []
    models: list[ModelStats] = []
    tools: list[ToolStats] = []


def _percentiles(condition: str) -> str:
    return ", ".join(f"round(quantile_cont(seconds, {share}) FILTER ({condition}), 4)" for share in (0.5, 0.95))


class ReadStats(Query[Stats], frozen=True):
    needs = (RUNS,)
    slow = True
    since: float
    agent: str | None = None

    def run(self, db: Reader) -> Stats:
        def recent(table: str, time: str) -> str:
            return f"(SELECT * FROM {table} {where((f'{time} >= ?', self.since), ('agent = ?', self.agent))[0]})"

        values = [value for value in (self.since, self.agent) if value is not None]
        models = f"(SELECT * FROM ({views.model_calls(recent('events', 'time'))}) WHERE model IS NOT NULL)"
        failures, latency = "count(*) FILTER (status = 'failed')", _percentiles("status = 'succeeded'")
        runs = f"""
            SELECT agent, count(*), histogram(status), {_percentiles("status != 'cancelled'")}
            FROM ({views.runs(recent("runs", "created_at"))}) GROUP BY agent ORDER BY agent
        """
        # Pairing the calls' events is most of the work, so one query adds them up in both ways.
        spent = ", ".join(
            f"coalesce(sum({it}) FILTER (status = 'succeeded'), 0)" for it in ("input_tokens", "output_tokens", "usd")
        )
        calls = f"""
            SELECT grouping(agent), agent, model, count(*) FILTER (status = 'succeeded'), {spent},
                count(*) FILTER (status = 'succeeded' AND usd IS NULL), count(*), {failures}, {latency}
            FROM {models} GROUP BY GROUPING SETS ((agent, model), (model)) ORDER BY agent, model
        """
        tools = f"""
            SELECT tool, count(*), {failures}, count(*) FILTER (status = 'denied'), {latency}
            FROM ({views.tool_calls(recent("events", "time"))}) GROUP BY tool ORDER BY tool
        """
        called = db.rows(calls, *values)
        return Stats(
            [RunStats(*row) for row in db.rows(runs, *values)],
            [Spending(*row[1:8]) for row in called if not row[0] and row[3]],
            [ModelStats(row[2], *row[8:]) for row in called if row[0]],
            [ToolStats(*row) for row in db.rows(tools, *values)],
        )
