"""Looking at triggers, and steering them."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, InvalidInput, check_known
from agentsd.contracts.events import instant
from agentsd.contracts.runs import Overlap
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.manifests.schedule import Schedule
from agentsd.service.deliveries import Deliveries
from agentsd.service.emitting import Emitting
from agentsd.service.who import whoami
from agentsd.store.schedules import MADE, MadeSchedule, MadeSchedules, SetPaused
from agentsd.triggers.starters import Made, may_fire

_MOST_TIMES = 10_000


class TriggerSummary(Struct, frozen=True, kw_only=True):
    name: str
    source: str
    agent: str
    skill: str | None = None
    overlap: Overlap
    paused: bool
    next: datetime | None
    message: str | None = None
    user: str | None = None
    expires_at: datetime | None = None
    """These three are given for a schedule that an agent made."""


class Triggers(Deliveries, Emitting):
    async def list(self, agent: str | None = None) -> Sequence[TriggerSummary]:
        """The applied triggers, and then the schedules that agents made."""
        live, identity = await self._core.current(), await self._core.identity(agent) if agent else None
        made, paused = await self._core.store.ask(MadeSchedules(identity)), self._core.deployments.paused
        return await asyncio.to_thread(_summaries, live, agent, made, paused)

    async def next_times(self, trigger: str, start: datetime | None = None, count: int = 5) -> Sequence[datetime]:
        """When a schedule fires next. A start with no time zone is read in the trigger's."""
        live = await self._core.live()
        if live and trigger.startswith(MADE):
            schedule: Schedule | None = (await self._made(trigger)).schedule
        else:
            revision = live.revision if live else (await asyncio.to_thread(self._core.project.compile)).revision
            check_known("trigger", trigger, revision.triggers)
            schedule = revision.triggers[trigger].schedule
        if schedule is None:
            raise InvalidInput(f"the trigger '{trigger}' has no schedule")
        if not 1 <= count <= _MOST_TIMES:
            raise InvalidInput(f"the count is between 1 and {_MOST_TIMES:,}")
        try:
            since = start.replace(tzinfo=start.tzinfo or ZoneInfo(schedule.timezone)).timestamp() if start else None
            ticks = islice(schedule.upcoming(time.time() if since is None else since), count)
            return await asyncio.to_thread(lambda: [*map(instant, ticks)])
        except (OverflowError, ValueError):
            raise InvalidInput("those times are beyond the calendar") from None

    async def pause(self, trigger: str) -> bool:
        """Its ticks are dropped, and its deliveries and events are kept to be replayed. False if it was paused."""
        return await self._set_paused(trigger, True)

    async def resume(self, trigger: str) -> bool:
        """Nothing from the pause is made up. False if it was not paused."""
        return await self._set_paused(trigger, False)

    async def delete(self, trigger: str) -> None:
        """Remove a schedule that an agent made."""
        if not (await self._starter(trigger)).name.startswith(MADE):
            raise Conflict(f"the trigger '{trigger}' comes from a manifest: delete it there and apply, or pause it")
        made = await self._made(trigger)
        self._core.store.check_writable()
        self._core.record(events.SCHEDULE_DELETED, {"id": made.id, "by": whoami()}, agent=made.agent)
        await self._core.store.acknowledged()

    async def _set_paused(self, trigger: str, paused: bool) -> bool:
        it = await self._starter(trigger)
        return await self._core.store.ask(SetPaused(it.identity, it.name, it.agent, paused, whoami(), time.time()))


def _summaries(
    live: Deployment, agent: str | None, made: Sequence[MadeSchedule], paused: frozenset[str]
) -> list[TriggerSummary]:
    now = time.time()

    def standing(identity: str, schedule: Schedule | None) -> JsonObject:
        tick = schedule.after(now) if schedule and identity not in paused else None
        return {"paused": identity in paused, "next": instant(tick) if tick else None}

    declared = [
        TriggerSummary(
            name=name,
            source=it.source,
            agent=it.agent,
            skill=it.skill,
            overlap=it.overlap_policy,
            **standing(live.identity(name, "Trigger"), it.schedule),
        )
        for name, it in live.revision.triggers.items()
        if agent in (None, it.agent)
    ]
    return declared + [
        TriggerSummary(
            name=it.id,
            source=str(it.schedule),
            agent=live.name(it.agent),
            overlap=Made.overlap,
            message=it.message,
            user=it.heritage.user,
            expires_at=instant(it.expires_at),
            **standing(it.id, it.schedule if may_fire(live, it) else None),
        )
        for it in made
    ]
