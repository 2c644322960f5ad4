"""What reaches the triggers: looking at it, replaying it, and firing one by hand."""

import time
from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from typing import Literal, TypeAlias

import msgspec
from msgspec import Struct

from agentsd.contracts.errors import Conflict, InvalidInput, NotFound, check_known, unknown
from agentsd.contracts.events import Event, Row, instant
from agentsd.contracts.runs import Heritage
from agentsd.contracts.values import Json, JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.service.core import Core
from agentsd.service.given import given_json
from agentsd.service.who import current_trace, whoami
from agentsd.store.deliveries import ListFirings
from agentsd.store.schedules import MADE, MadeSchedule, MadeSchedules
from agentsd.triggers.firing import EVENT_OF, Cause, Firing, Outcome
from agentsd.triggers.starters import Made, Starter

Fate: TypeAlias = Literal["started", "skipped", "failed"]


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


class Deliveries:
    def __init__(self, core: Core) -> None:
        self._core = core

    @cached_property
    def firing(self) -> Firing:
        core = self._core
        firing = Firing(core.store, core.engine, core.secrets, core.check_backlog)
        core.deployments.on_change.append(firing.starters.forget)
        return firing

    async def fire(self, trigger: str, data: Json = None, headers: dict[str, str] | None = None) -> Outcome:
        """Fire a trigger now, even if it is paused. `data` is a webhook's body, or an event's data."""
        data = await given_json(data, "the data is not a JSON value")
        starter = await self._starter(trigger)
        declared = starter.deployment.revision.triggers.get(trigger)
        event: JsonObject = {"scheduled_at": instant(int(time.time())).isoformat()}
        if declared and declared.webhook:
            lowered = {name.lower(): value for name, value in (headers or {}).items()}
            event = {"body": data, "headers": lowered, "query": {}}
        elif declared and declared.event:
            event = {"channel": declared.event, "data": data}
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

    async def _by_hand(self, starter: Starter, event: JsonObject, facts: JsonObject, heritage: Heritage) -> Outcome:
        """What a person asks for is not skipped: it waits its turn."""
        self._core.store.check_writable()
        overlap = "queue" if starter.overlap == "skip" else starter.overlap
        outcome = self.firing.fire(starter, event, facts | {"by": whoami()}, heritage, overlap=overlap, refusable=True)
        await self._core.store.acknowledged()
        return outcome

    async def _starter(self, trigger: str) -> Starter:
        live = await self._core.current()
        if trigger.startswith(MADE):
            return Made(live, await self._made(trigger))
        check_known("trigger", trigger, live.revision.triggers)
        return self.firing.starters.of(live, trigger)

    async def _made(self, name: str) -> MadeSchedule:
        for made in await self._core.store.ask(MadeSchedules(id=name)):
            return made
        raise NotFound(f"there is no schedule '{name}'; `platform triggers list` lists them")

    async def _row(self, delivery_id: int) -> Row:
        await self._core.current()
        for row in await self._core.store.ask(ListFirings(1, seq=delivery_id)) if 0 < delivery_id < 2**63 else ():
            return row
        raise NotFound(f"there is no delivery {delivery_id}; `platform deliveries list` lists them")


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
