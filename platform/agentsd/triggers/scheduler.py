"""Fires cron triggers: one run for each tick, on the newest version of its trigger."""

import asyncio
import heapq
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple
from zoneinfo import ZoneInfo

from agentsd.contracts.events import instant
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.manifests.cron import Cron
from agentsd.manifests.trigger import Trigger
from agentsd.store.store import Store
from agentsd.store.timeline import LastTicks
from agentsd.triggers.firing import Firing, Outcome

_LONGEST_NAP = 30.0
"""Timers stand still while a laptop sleeps, and do not follow a clock that is set."""


def cron_of(trigger: Trigger) -> Cron:
    return Cron(trigger.cron or "", ZoneInfo(trigger.timezone))


class _Slot(NamedTuple):
    due: float
    identity: str
    schedule: str
    cron: Cron


class Scheduler:
    """After downtime, only the last of a trigger's missed ticks is fired. A tick is skipped while the run of the
    one before is still working."""

    def __init__(
        self,
        store: Store,
        deployments: Deployments,
        firing: Firing,
        is_working: Callable[[str], bool],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._store = store
        self._deployments = deployments
        self._firing = firing
        self._is_working = is_working
        self._clock = clock
        self._deployment: Deployment | None = None
        self._slots: list[_Slot] = []
        self._last_ticks: dict[str, tuple[float, str]] | None = None
        self._last_runs: dict[str, str] = {}
        self._changed = asyncio.Event()
        deployments.on_change.append(self._changed.set)

    async def run(self) -> None:
        while True:
            self._changed.clear()
            await self.tick()
            due = self._slots[0].due if self._slots else float("inf")
            with suppress(TimeoutError):
                async with asyncio.timeout(min(_LONGEST_NAP, due - self._clock())):
                    await self._changed.wait()

    async def tick(self) -> None:
        """Fire all that is due."""
        if self._last_ticks is None:
            self._last_ticks = await self._ticks_to_resume_from()
        deployment = await self._deployments.latest()
        if deployment and deployment is not self._deployment:
            self._arrange(deployment, self._last_ticks)
            self._deployment, self._last_ticks = deployment, {}
        while deployment and self._slots and self._slots[0].due <= self._clock():
            slot = self._slots[0]
            tick = _last_tick(slot.cron, slot.due, self._clock())
            self._fire(deployment, slot, tick)
            heapq.heapreplace(self._slots, slot._replace(due=_after(slot.cron, tick)))

    async def _ticks_to_resume_from(self) -> dict[str, tuple[float, str]]:
        """The last ticks, moved past any time for which their schedule was deleted or different."""
        ticks = await self._store.ask(LastTicks())
        deployment = await self._deployments.latest()
        unbroken = set(_schedules(deployment).items()) if deployment else set()
        unbroken &= {(identity, schedule) for identity, (_, schedule) in ticks.items()}
        while deployment and deployment.number > 1:
            applied = deployment.record.applied_at.timestamp()
            if not (unbroken := {it for it in unbroken if ticks[it[0]][0] < applied}):
                break
            deployment = await self._deployments.numbered(deployment.number - 1)
            begun = unbroken - _schedules(deployment).items()
            ticks |= {identity: (applied, schedule) for identity, schedule in begun}
        return ticks

    def _arrange(self, deployment: Deployment, last_ticks: dict[str, tuple[float, str]]) -> None:
        kept = {(slot.identity, slot.schedule): slot for slot in self._slots}
        slots = []
        for identity, schedule in _schedules(deployment).items():
            slot = kept.get((identity, schedule))
            if slot is None:
                cron = cron_of(_trigger(deployment, identity))
                last, last_schedule = last_ticks.get(identity, (0.0, ""))
                since = last if last_schedule == schedule else self._clock()
                slot = _Slot(_after(cron, since), identity, schedule, cron)
            slots.append(slot)
        heapq.heapify(slots)
        self._slots = slots

    def _fire(self, deployment: Deployment, slot: _Slot, tick: float) -> None:
        trigger = _trigger(deployment, slot.identity)
        event, facts = {"scheduled_at": instant(tick).isoformat()}, {"tick": tick, "schedule": slot.schedule}
        if tick != slot.due:
            missed = Outcome("skipped", reason=f"the ticks from this one until {event['scheduled_at']} were missed")
            first = {"scheduled_at": instant(slot.due).isoformat()}
            self._firing.record(deployment, trigger, missed, first, facts | {"tick": slot.due})
        if deployment.identity(trigger.agent) in self._deployments.stopped:
            self._firing.record(deployment, trigger, Outcome("skipped", reason="its agent is stopped"), event, facts)
        elif (last := self._last_runs.get(slot.identity)) and self._is_working(last):
            self._firing.record(
                deployment, trigger, Outcome("skipped", reason=f"the run {last} is still working"), event, facts
            )
        elif run := self._firing.fire(deployment, trigger, event, facts).run:
            self._last_runs[slot.identity] = run


def _schedules(deployment: Deployment) -> dict[str, str]:
    """Each cron trigger's expression and time zone, by the trigger's identity."""
    triggers = deployment.revision.triggers
    return {
        deployment.identity(name, "Trigger"): f"{triggers[name].cron} {triggers[name].timezone}"
        for name, resource in triggers.resources.items()
        if "cron" in resource.spec
    }


def _trigger(deployment: Deployment, identity: str) -> Trigger:
    return deployment.revision.triggers[deployment.name(identity, "Trigger")]


def _after(cron: Cron, timestamp: float) -> float:
    return cron.after(instant(timestamp)).timestamp()


def _last_tick(cron: Cron, first: float, now: float) -> float:
    """The last tick from `first` to `now`. It looks back from now, so a long gap takes no longer than a short one."""
    window = 60.0
    while (tick := _after(cron, max(first, now - window))) > now:
        if now - window <= first:
            return first
        window *= 2
    while (following := _after(cron, tick)) <= now:
        tick = following
    return tick
