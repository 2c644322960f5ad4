"""Fires schedules: one run for each tick, on the newest version of its trigger."""

import asyncio
import heapq
import time
from collections.abc import Callable, Mapping
from typing import NamedTuple

import msgspec

from agentsd.contracts import events
from agentsd.contracts.events import Row, instant
from agentsd.contracts.values import decode
from agentsd.contracts.waiting import wait_at_most
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.manifests.schedule import Schedule
from agentsd.store.schedules import ChangePlaces, KeepPlaces, MadeSchedule, MadeSchedules, Place, ReadPlaces
from agentsd.store.store import Store
from agentsd.triggers.firing import MAX_IN_LINE, Firing, Outcome, skipped
from agentsd.triggers.places import declared_schedules, places_in
from agentsd.triggers.starters import Starter, may_fire

LATE = 60.0
"""A tick that is noticed later than this counts as missed."""
_LONGEST_NAP = 30.0
"""Timers stand still while a laptop sleeps, and do not follow a clock that is set."""
_SLICE = 0.01
"""How long ticks are fired before others get the event loop."""
_ONE_CHANGES = frozenset({events.SCHEDULE_CREATED, events.SCHEDULE_DELETED})
_ANY_MAY_CHANGE = frozenset({events.MEMORY_ERASED, events.RESTORED})


class _Slot(NamedTuple):
    due: float
    identity: str
    schedule: Schedule


class Scheduler:
    def __init__(
        self, store: Store, deployments: Deployments, firing: Firing, clock: Callable[[], float] = time.time
    ) -> None:
        self._store = store
        self._deployments = deployments
        self._firing = firing
        self._clock = clock
        self._started_at = clock()
        self._live: Deployment | None = None
        self._made: dict[str, MadeSchedule] = {}
        self._slots: list[_Slot] = []
        self._stale = True
        self._changes: list[Row] = []
        self._news = asyncio.Event()
        deployments.on_change.append(self._start_afresh)
        store.observe(self._notice)

    async def run(self) -> None:
        while True:
            await self.tick()
            due = self._slots[0].due if self._slots else float("inf")
            await wait_at_most(self._news, min(_LONGEST_NAP, due - self._clock()))

    async def tick(self) -> None:
        """Fire all that is due, a few at a time, so that requests and runs go on meanwhile."""
        while True:
            await self._catch_up()
            now, until = self._clock(), time.monotonic() + _SLICE
            if not (self._live and self._slots and self._slots[0].due <= now):
                if not self._changes:
                    return
                continue
            while self._slots and self._slots[0].due <= now and time.monotonic() < until:
                self._fire(self._live, heapq.heappop(self._slots), now)
            await self._store.committed()

    def _start_afresh(self) -> None:
        self._stale = True
        self._news.set()

    def _notice(self, rows: list[Row] | None) -> None:
        for row in rows or ():
            if row[5] in _ONE_CHANGES:
                self._changes.append(row)
                self._news.set()
            elif row[5] in _ANY_MAY_CHANGE:
                self._start_afresh()

    async def _catch_up(self) -> None:
        """It does not wait for a lull in the schedules that agents make, which would hold up the ticks."""
        while self._stale or self._changes:
            self._news.clear()
            stale, changes, self._stale, self._changes = self._stale, self._changes, False, []
            try:
                await (self._amend(self._live, changes) if self._live and not stale else self._arrange())
            except BaseException:
                self._stale = True
                raise
            if not self._stale:
                return

    async def _amend(self, live: Deployment, changes: list[Row]) -> None:
        """Take in the schedules that agents made or deleted, with no look at the others."""
        now, gone = self._clock(), set[str]()
        new: dict[str, Place] = {}
        for row in changes:
            if row[5] == events.SCHEDULE_DELETED:
                gone.add(identity := decode(row[7] or "")["id"])
                self._made.pop(identity, None)
                new.pop(identity, None)
            elif (made := msgspec.json.decode(row[8] or "", type=MadeSchedule)).id not in self._made:
                self._made[made.id], new[made.id] = made, _first_place(made, now)
        if gone:
            self._slots = [slot for slot in self._slots if slot.identity not in gone]
            heapq.heapify(self._slots)
        await self._store.ask(ChangePlaces(new, list(gone)))
        running = {it: self._made[it].schedule for it in new if may_fire(live, self._made[it])}
        for slot in _slots(running, new, []):
            heapq.heappush(self._slots, slot)

    async def _arrange(self) -> None:
        live = self._live = await self._deployments.latest()
        if live is None:
            return
        now, kept = self._clock(), await self._store.ask(ReadPlaces())
        self._made = {it.id: it for it in await self._store.ask(MadeSchedules(now=now)) if may_fire(live, it)}
        places = await places_in(live, self._deployments, kept, now)
        places |= {made.id: _first_place(made, now) for made in self._made.values()}
        if places or kept:
            places = await self._store.ask(KeepPlaces(places, now))
        schedules = declared_schedules(live) | {made.id: made.schedule for made in self._made.values()}
        running = {identity: it for identity, it in schedules.items() if identity not in self._deployments.paused}
        self._slots = await asyncio.to_thread(_slots, running, places, self._slots) if running else []

    def _fire(self, live: Deployment, slot: _Slot, now: float) -> None:
        if (made := self._made.get(slot.identity)) and made.expires_at <= now:
            del self._made[made.id]
            return
        starter = self._firing.starters.by_identity(live, slot.identity, self._made)
        latest = slot.schedule.latest(slot.due, now, MAX_IN_LINE if starter.catch_up == "all" else 1)
        missed = latest[-1] < self._started_at or latest[-1] < now - LATE
        ticks = [] if missed and starter.catch_up == "none" else latest
        if not ticks or ticks[0] != slot.due:
            until = f"before {instant(ticks[0]).isoformat()}" if ticks else f"up to {instant(latest[-1]).isoformat()}"
            reason = f"the ticks from {instant(slot.due).isoformat()} {until} were missed"
            self._skip(starter, slot.due if ticks else latest[-1], skipped("missed", reason))
        for tick in ticks:
            if starter.agent in self._deployments.stopped:
                self._skip(starter, tick, skipped("stopped", "its agent is stopped"))
            else:
                # Ticks that are made up would otherwise skip or replace each other.
                in_turn = starter.catch_up == "all" and (missed or len(ticks) > 1) and starter.overlap != "allow"
                self._firing.fire(starter, _event(tick), {"tick": tick}, overlap="queue" if in_turn else None)
        if (due := slot.schedule.after(latest[-1])) is not None:
            heapq.heappush(self._slots, slot._replace(due=due))

    def _skip(self, starter: Starter, tick: float, outcome: Outcome) -> None:
        self._firing.record(starter, outcome, _event(tick), {"tick": tick})


def _first_place(made: MadeSchedule, now: float) -> Place:
    return Place(str(made.schedule), min(made.created_at, now), 0)


def _event(tick: float) -> dict[str, str]:
    return {"scheduled_at": instant(tick).isoformat()}


def _slots(schedules: Mapping[str, Schedule], places: Mapping[str, Place], before: list[_Slot]) -> list[_Slot]:
    """A slot whose tick is still to come is kept, as working a cron expression out is slow."""
    known, slots = {slot.identity: slot for slot in before}, []
    for identity, schedule in schedules.items():
        slot, through = known.get(identity), places[identity].through
        if slot and slot.schedule == schedule and slot.due > through:
            slots.append(slot)
        elif (due := schedule.after(through)) is not None:
            slots.append(_Slot(due, identity, schedule))
    heapq.heapify(slots)
    return slots
