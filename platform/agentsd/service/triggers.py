"""Looking at triggers and steering them, at what reached them, and sending events."""

import asyncio
import time
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from itertools import islice
from typing import Literal, TypeAlias
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.channels import check_event
from agentsd.contracts.errors import Conflict, InvalidInput, NotFound, unknown
from agentsd.contracts.events import Event, Row, instant
from agentsd.contracts.runs import Heritage, Overlap
from agentsd.contracts.values import Json, JsonObject, check_depth, plain
from agentsd.engines.deployments import Deployment
from agentsd.manifests.schedule import Schedule
from agentsd.service.core import Core
from agentsd.service.who import current_trace, whoami
from agentsd.store.deliveries import EmitOnce, ListFirings, hashed_id
from agentsd.store.schedules import MADE, MadeSchedule, MadeSchedules, SetPaused
from agentsd.triggers.firing import EVENT_OF, Cause, Firing, Outcome
from agentsd.triggers.starters import Made, Starter, may_fire

Fate: TypeAlias = Literal["started", "skipped", "failed"]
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


class Delivery(Struct, frozen=True, kw_only=True):
    """A webhook's delivery, an event or a tick, as it reached one trigger."""

    id: int
    at: datetime
    trigger: str
    status: Fate
    run: str | None
    cause: Cause | None
    reason: str | None
    sender_id: str | None
    by: str | None
    """Who fired or replayed it by hand."""
    event: JsonObject | None
    """What its templates read. A list leaves it out."""


class Emitted(Struct, frozen=True):
    channel: str
    triggers: list[str]
    """Those that listen on it."""
    duplicate: bool
    server: bool
    """Whether a server is running. If none is, the next to start delivers it."""


class Triggers:
    def __init__(self, core: Core) -> None:
        self._core = core

    @cached_property
    def firing(self) -> Firing:
        core = self._core
        firing = Firing(core.store, core.engine, core.secrets, core.check_backlog)
        core.deployments.on_change.append(firing.starters.forget)
        return firing

    async def list(self, agent: str | None = None) -> Sequence[TriggerSummary]:
        """The applied triggers, and then the schedules that agents made."""
        live, identity = await self._core.current(), await self._core.identity(agent) if agent else None
        made, paused = await self._core.store.ask(MadeSchedules(identity)), self._core.deployments.paused
        found = await asyncio.to_thread(_summaries, live, made, paused)
        return [it for it in found if agent in (None, it.agent)]

    async def next_times(self, trigger: str, start: datetime | None = None, count: int = 5) -> Sequence[datetime]:
        """When a schedule fires next. A start with no time zone is read in the trigger's."""
        live = await self._core.live()
        if live and trigger.startswith(MADE):
            schedule: Schedule | None = (await self._made(trigger)).schedule
        else:
            revision = live.revision if live else (await asyncio.to_thread(self._core.project.compile)).revision
            if trigger not in revision.triggers:
                raise NotFound(unknown("trigger", trigger, revision.triggers))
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
        self._core.record(events.SCHEDULE_DELETED, {"id": made.id, "by": whoami()}, agent=made.agent)
        await self._core.store.acknowledged()

    async def fire(self, trigger: str, data: Json = None, headers: dict[str, str] | None = None) -> Outcome:
        """Fire a trigger now, even if it is paused. `data` is a webhook's body, or an event's data."""
        starter = await self._starter(trigger)
        declared = starter.deployment.revision.triggers.get(trigger)
        event: JsonObject = {"scheduled_at": instant(int(time.time())).isoformat()}
        if declared and declared.webhook:
            lowered = {name.lower(): value for name, value in (headers or {}).items()}
            event = {"body": _json(data), "headers": lowered, "query": {}}
        elif declared and declared.event:
            event = {"channel": declared.event, "data": _json(data)}
        elif data is not None:
            raise InvalidInput(f"the trigger '{trigger}' is a schedule, which takes no data")
        return await self._by_hand(starter, event, {}, Heritage(trace=current_trace()))

    async def deliveries(
        self, trigger: str | None = None, *, status: Fate | None = None, limit: int = 50, before: int | None = None
    ) -> Sequence[Delivery]:
        """What reached the triggers, newest first. `before` is the last id of the page before."""
        live = await self._core.current()
        if trigger and not trigger.startswith(MADE) and f"Trigger/{trigger}" not in live.identities:
            raise NotFound(unknown("trigger", trigger, live.revision.triggers))
        wanted = ListFirings(limit, trigger and live.identity(trigger, "Trigger"), status and EVENT_OF[status], before)
        return [_delivery(row, live) for row in await self._core.store.ask(wanted)]

    async def delivery(self, delivery_id: int) -> Delivery:
        """One delivery, with its content."""
        return _delivery(await self._row(delivery_id), await self._core.current())

    async def replay(self, delivery_id: int) -> Outcome:
        """Offer a delivery to its trigger again, as that is now. If it had started a run, this starts another."""
        row, live = await self._row(delivery_id), await self._core.current()
        found = _delivery(row, live)
        if found.cause == "greeting" or found.event is None:
            raise Conflict(f"the delivery {delivery_id} only tested the address, so there is nothing to replay")
        heritage = msgspec.convert(Event.of(row).data.get("heritage", {}), Heritage)
        return await self._by_hand(await self._starter(found.trigger), found.event, {"replays": found.id}, heritage)

    async def emit(self, channel: str, data: Json = None, *, key: str | None = None) -> Emitted:
        """Send an event, and return once it is on disk. A second one with the same key is dropped."""
        core, data = self._core, _json(data)
        check_event(channel, data)
        live, sent = await core.current(), True
        core.check_backlog()
        facts = {"channel": channel, "by": whoami(), "heritage": plain(Heritage(trace=current_trace()))}
        if key is None:
            if core.store.failure:
                await core.store.acknowledged()
            core.record(events.EMITTED, facts, data)
            await core.store.acknowledged()
        else:
            sent = await core.store.ask(
                EmitOnce(str(hashed_id(f"by {whoami()}", key)), facts, core.secrets.encode(data))
            )
        listeners = [name for name, it in live.revision.triggers.resources.items() if it.spec.get("event") == channel]
        return Emitted(channel, listeners, not sent, core.store.server or core.store.served_elsewhere)

    async def _by_hand(self, starter: Starter, event: JsonObject, facts: JsonObject, heritage: Heritage) -> Outcome:
        """What a person asks for is not skipped: it waits its turn."""
        if self._core.store.failure:
            await self._core.store.acknowledged()
        overlap = "queue" if starter.overlap == "skip" else starter.overlap
        outcome = self.firing.fire(starter, event, facts | {"by": whoami()}, heritage, overlap=overlap, refusable=True)
        await self._core.store.acknowledged()
        return outcome

    async def _set_paused(self, trigger: str, paused: bool) -> bool:
        it = await self._starter(trigger)
        return await self._core.store.ask(SetPaused(it.identity, it.name, it.agent, paused, whoami(), time.time()))

    async def _starter(self, trigger: str) -> Starter:
        live = await self._core.current()
        if trigger.startswith(MADE):
            return Made(live, await self._made(trigger))
        if trigger not in live.revision.triggers:
            raise NotFound(unknown("trigger", trigger, live.revision.triggers))
        return self.firing.starters.of(live, trigger)

    async def _made(self, name: str) -> MadeSchedule:
        for made in await self._core.store.ask(MadeSchedules()):
            if made.id == name:
                return made
        raise NotFound(f"there is no schedule '{name}'; `platform triggers list` lists them")

    async def _row(self, delivery_id: int) -> Row:
        await self._core.current()
        for row in await self._core.store.ask(ListFirings(1, seq=delivery_id)) if 0 < delivery_id < 2**63 else ():
            return row
        raise NotFound(f"there is no delivery {delivery_id}; `platform deliveries list` lists them")


def _json(data: object) -> Json:
    try:
        value = plain(data)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"the data is not a JSON value: {error}") from None
    check_depth(value)
    return value


def _summaries(live: Deployment, made: Sequence[MadeSchedule], paused: frozenset[str]) -> list[TriggerSummary]:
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


def _delivery(row: Row, live: Deployment) -> Delivery:
    event = Event.of(row)
    fates: dict[str, Fate] = {EVENT_OF[fate]: fate for fate in ("started", "skipped", "failed")}
    return Delivery(
        id=event.seq,
        at=event.at,
        trigger=live.name(event.position or "", "Trigger"),
        status=fates[event.type],
        run=event.run,
        cause=event.data.get("cause"),
        reason=event.data.get("reason"),
        sender_id=event.data.get("delivery"),
        by=event.data.get("by"),
        event=event.payload,
    )
