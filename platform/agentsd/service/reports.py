"""Looking back at what runs did: one run's trace, statistics, and SQL."""

import asyncio
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

from msgspec import Meta, Struct
from msgspec.structs import replace

from agentsd.contracts.durations import format_duration, seconds
from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.contracts.events import Event
from agentsd.contracts.values import Json, JsonObject
from agentsd.service.core import Core
from agentsd.service.runs import Runs
from agentsd.service.trace import Span, trace
from agentsd.store.activity import Activity, ReadActivity
from agentsd.store.runs import CountUnfinished
from agentsd.store.snapshots import CopyViews
from agentsd.store.stats import ReadStats, Stats
from agentsd.store.timeline import RunEvents

if TYPE_CHECKING:
    from agentsd.store.sql import LockedQuery, Table

Window: TypeAlias = Literal["24h", "7d", "30d"]
WINDOWS: dict[Window, tuple[int, int]] = {"24h": (1, 24), "7d": (6, 28), "30d": (24, 30)}
"""The hours in each period, and how many periods there are."""


class Rows(Struct, frozen=True):
    """A query's result. It is declared apart from what runs the query, so that a client needs no DuckDB."""

    columns: list[str]
    rows: list[list[Json]]
    truncated: bool


def length_of(duration: str | float, what: str) -> float:
    try:
        return seconds(duration)
    except ValueError as error:
        raise InvalidInput(f"{what}: {error}") from None


class Reports:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def trace(self, run_id: str) -> Span:
        """A run and its sub-agents, step by step."""
        return await trace(self._core, run_id)

    async def as_test(self, run_id: str, name: str | None = None) -> JsonObject:
        """A Test that replays a run offline."""
        from agentsd.service.testing.recording import as_test

        run = await Runs(self._core).get(run_id)
        happened = list(map(Event.of, await self._core.store.ask(RunEvents(run.root))))
        return as_test(run, happened, name or f"{run.skill or run.agent}-{run.id[-6:]}"[-100:])

    async def stats(self, agent: str | None = None, *, since: str | float = "7d") -> Stats:
        """Figures for the runs and calls that began within that long."""
        start = time.time() - length_of(since, "since")
        identity = await self._core.identity(agent) if agent else None
        live = await self._core.visible()
        if live is None:
            return Stats()
        found = await self._core.store.ask(ReadStats(start, identity))
        return replace(
            found,
            runs=[replace(row, agent=live.name(row.agent)) for row in found.runs],
            spending=[replace(row, agent=live.name(row.agent)) for row in found.spending],
        )

    async def activity(self, agent: str | None = None, *, window: Window = "24h", split: bool = False) -> Activity:
        """Runs, failures, latency and cost over time, up to the end of this hour. `split` adds each agent and model."""
        if window not in WINDOWS:
            raise InvalidInput(unknown("window", window, WINDOWS))
        (hours, periods), live = WINDOWS[window], await self._core.current()
        identity = await self._core.identity(agent) if agent else None
        first = int(time.time() // 3600) + 1 - hours * periods
        found = await self._core.store.ask(ReadActivity(first, hours, periods, identity, split))
        return replace(found, agents={live.name(kept): totals for kept, totals in found.agents.items()})

    async def unfinished(self) -> dict[str, int]:
        """How many runs have not ended, by status."""
        await self._core.current()
        runs: Counter[str] = Counter()
        for group in await self._core.store.ask(CountUnfinished()):
            runs[group.status] += group.count
        return dict(runs)

    async def sql(
        self, query: str, *, limit: Annotated[int, Meta(ge=1, le=1_000_000)] = 1000, timeout: str | float = "30s"
    ) -> Rows:
        """Run one SELECT over a snapshot of the views that it names."""
        from agentsd.store.sql import LockedQuery

        patience, live = length_of(timeout, "timeout"), await self._core.current()
        names = {kept: live.name(kept) for kept in live.identities.values() if live.name(kept) != kept}
        with self._core.folder.scratch() as scratch:
            locked = await asyncio.to_thread(LockedQuery, query)
            try:
                await self._core.store.ask(CopyViews(scratch, locked.views, names))
                table = await _within(patience, locked, Path(scratch), limit)
            finally:
                await asyncio.to_thread(locked.close)
        return Rows(table.columns, table.rows, table.truncated)


async def _within(patience: float, query: "LockedQuery", folder: Path, limit: int) -> "Table":
    running = asyncio.ensure_future(asyncio.to_thread(query.run, folder, limit))
    try:
        done, _ = await asyncio.wait([running], timeout=patience)
        if not done:
            raise InvalidInput(f"the query took more than {format_duration(patience)}; narrow it, or raise --timeout")
        return running.result()
    finally:
        while not running.done():  # an interruption between two statements is lost
            query.interrupt()
            await asyncio.wait([running], timeout=0.05)
        running.exception()
