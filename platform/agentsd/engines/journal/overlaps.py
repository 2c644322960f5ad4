"""Keeps runs that share a key from overlapping. Only a server does, as only it hears of every run's end."""

import asyncio
from contextlib import suppress

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.events import Row
from agentsd.contracts.values import decode
from agentsd.contracts.waiting import wait_at_most
from agentsd.store.overlaps import KeyedRuns
from agentsd.store.runs import Cancel
from agentsd.store.store import Store

_ASK_AGAIN = 1.0


class _InLine:
    def __init__(self, key: str) -> None:
        self.key = key
        self.waiting = False
        self.doubts: set[tuple[str | None, str | None]] = set()
        self.moved = asyncio.Event()

    @property
    def aside(self) -> bool:
        """It waits on a write whose outcome is unknown. It then holds up no other, and none replaces it."""
        return self.waiting and bool(self.doubts)


class Overlaps:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str, _InLine] = {}
        self._lines: dict[str, dict[str, _InLine]] = {}
        if store.server:
            store.observe(self._notice)

    async def load(self) -> None:
        """Learn of the runs that were there before this process, or before a restore."""
        known = set(self._runs)
        for found in await self._store.ask(KeyedRuns()):
            if found.run not in known:
                self.join(found.run, found.key)
                self._runs[found.run].waiting, self._runs[found.run].doubts = found.waiting, set(found.doubts)
            known.discard(found.run)
        for run_id in known & self._runs.keys():
            self._leave(run_id)

    def join(self, run_id: str, key: str) -> None:
        if self._store.server and run_id not in self._runs:
            self._runs[run_id] = self._lines.setdefault(key, {})[run_id] = _InLine(key)

    def length(self, key: str) -> int:
        return len(self._lines.get(key, ()))

    def first(self, key: str) -> str | None:
        """The run that holds up the others."""
        return next((run_id for run_id, it in self._lines.get(key, {}).items() if not it.aside), None)

    async def turn(self, run_id: str, *, replacing: bool) -> None:
        """Wait until no run is ahead of this one."""
        while (mine := self._runs.get(run_id)) and not mine.aside and (first := self.first(mine.key)) != run_id:
            assert first
            mine.moved.clear()
            if replacing:
                await self._cancel_ahead(run_id, mine.key)
            # An owner may let go of a run just as it is told to end it.
            await wait_at_most(mine.moved, _ASK_AGAIN if replacing else None)

    async def _cancel_ahead(self, run_id: str, key: str) -> None:
        """The nearest first, so that none of them gets its turn meanwhile."""
        line = self._lines[key]
        ahead = list(line)
        for other in reversed(ahead[: ahead.index(run_id)]):
            if other in line and not line[other].aside:
                with suppress(AgentsdError):
                    await self._store.ask(Cancel(other, f"the run {run_id}, which replaces it"))

    def _notice(self, rows: list[Row] | None) -> None:
        for row in rows or ():
            if row[2] in self._runs:
                self._follow(row)
            elif row[5] == events.RUN_QUEUED and '"key"' in (data := row[7] or "") and (key := decode(data).get("key")):
                self.join(row[3] or "", key)

    def _follow(self, row: Row) -> None:
        _, _, root, run, _, event_type, position, data, _ = row
        assert root
        mine = self._runs[root]
        if event_type == events.WAIT_STARTED and decode(data or "")["kind"] == "unknown":
            mine.doubts.add((run, position))
        elif event_type == events.WAIT_FINISHED:
            mine.doubts.discard((run, position))
        elif run == root and event_type in events.RUN_ENDS:
            self._leave(root)
        elif run == root and event_type in (events.RUN_WAITING, events.RUN_CLAIMED):
            mine.waiting = event_type == events.RUN_WAITING
            self._move_up(mine.key)

    def _leave(self, run_id: str) -> None:
        key = self._runs.pop(run_id).key
        self._lines[key].pop(run_id).moved.set()
        self._move_up(key)
        if not self._lines[key]:
            del self._lines[key]

    def _move_up(self, key: str) -> None:
        if first := self.first(key):
            self._runs[first].moved.set()
