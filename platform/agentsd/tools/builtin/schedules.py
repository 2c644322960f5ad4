"""The `schedule.*` tools, with which an agent sets up a monitor. Each user sees only their own."""

import asyncio
import time
from functools import partial
from itertools import islice

from agentsd.contracts import events
from agentsd.contracts.durations import seconds
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.events import instant
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.schedule import KINDS, Schedule
from agentsd.store.schedules import MADE, MadeSchedule, MadeSchedules
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

MAX_PER_USER = 20
MAX_PER_AGENT = 1000
_SHORTEST = 60.0
_LONGEST = 366 * 86400.0
_SHOWN = object_schema(
    {
        "id": field("string", "Its id."),
        "schedule": field("string", "When it fires."),
        "message": field("string", "What each run is asked."),
        "next": {"type": ["string", "null"], "description": "The next time that it fires."},
        "expires_at": field("string", "When it ends."),
    }
)

CREATE = ToolSpec(
    name="schedule.create",
    description="Have a message sent to you later, or again and again, to keep watch on something. In those runs you "
    "can use only tools that change nothing. Give one of `cron`, `every` and `at`.",
    effect="idempotent",
    input=object_schema(
        {
            "message": field("string", "What to do each time.", pattern=r"\S", maxLength=10_000),
            "cron": field("string", "Five fields, such as `0 9 * * 1-5`.", maxLength=200),
            "every": field("string", "An interval of at least a minute, such as 15m or 6h."),
            "at": field("string", "One time, such as 2030-01-31T09:00."),
            "timezone": field("string", "The IANA time zone of `cron` or `at`.", default="UTC"),
            "expires": field("string", "How long `cron` or `every` goes on, up to a year.", default="30d"),
        },
        optional=KINDS,
    ),
    output=_SHOWN,
)
LIST = ToolSpec(
    name="schedule.list",
    description="List the schedules that were made with schedule.create.",
    effect="read",
    input=object_schema({}),
    output={"type": "array", "items": _SHOWN},
)
DELETE = ToolSpec(
    name="schedule.delete",
    description="End a schedule that was made with schedule.create.",
    effect="idempotent",
    input=object_schema({"id": field("string", "Its id.")}),
    output={"type": "null"},
)
SPECS = (CREATE, LIST, DELETE)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    return (
        Tool(CREATE, partial(_create, supplies, asyncio.Lock())),
        Tool(LIST, partial(_list, supplies)),
        Tool(DELETE, partial(_delete, supplies)),
    )


async def _create(
    supplies: Supplies, counting: asyncio.Lock, arguments: JsonObject, context: CallContext
) -> JsonObject:
    now = time.time()
    schedule, expires_at = _terms(arguments, now)
    async with counting:  # nothing is awaited from here to the event, so the next count includes it
        held = await supplies.store.ask(MadeSchedules(context.identity))
    if len(held) >= MAX_PER_AGENT or sum(it.heritage.user == context.user for it in held) >= MAX_PER_USER:
        limits = f"{MAX_PER_USER} for each user, and {MAX_PER_AGENT:,} in all"
        raise Failure(f"an agent may have no more schedules than {limits}; delete one first", Fault.INVALID)
    made = MadeSchedule(
        id=MADE + context.idempotency_key[:12],
        agent=context.identity,
        schedule=schedule,
        message=arguments["message"],
        thread=context.thread,
        tools=context.lent,
        heritage=context.heritage(),
        created_at=now,
        expires_at=expires_at,
    )
    context.record(events.SCHEDULE_CREATED, {"id": made.id, "user": context.user}, made)
    return _shown(made)


def _terms(arguments: JsonObject, now: float) -> tuple[Schedule, float]:
    """The schedule, and when it expires."""
    try:
        schedule = Schedule.of(arguments)
        if schedule is None or sum(kind in arguments for kind in KINDS) > 1:
            raise ValueError("give one of `cron`, `every` and `at`")
        schedule.check()
        ticks = list(islice(schedule.upcoming(now), 2))
        # One that fires once stays for a day longer, to be made up if no server ran at its time.
        expires_at = ticks[0] + 86400 if len(ticks) == 1 else now + seconds(arguments["expires"])
        if not ticks or ticks[0] >= expires_at:
            raise ValueError(f"it would never fire: the time is now {instant(now):%Y-%m-%dT%H:%MZ}; see `expires`")
        if (ticks[0] if len(ticks) == 1 else expires_at) > now + _LONGEST:
            raise ValueError("a schedule lasts a year at most")
        if schedule.kind == "every" and seconds(schedule.value) < _SHORTEST:
            raise ValueError("`every` is at least 1m")
    except (KeyError, OSError):
        raise Failure(f"unknown time zone '{arguments['timezone']}'", Fault.INVALID) from None
    except ValueError as error:
        raise Failure(str(error), Fault.INVALID) from None
    return schedule, expires_at


async def _own(supplies: Supplies, context: CallContext) -> list[MadeSchedule]:
    return [it for it in await supplies.store.ask(MadeSchedules(context.identity)) if it.heritage.user == context.user]


async def _list(supplies: Supplies, arguments: JsonObject, context: CallContext) -> list[JsonObject]:
    return list(map(_shown, await _own(supplies, context)))


async def _delete(supplies: Supplies, arguments: JsonObject, context: CallContext) -> None:
    if arguments["id"] not in {it.id for it in await _own(supplies, context)}:
        raise Failure(f"there is no schedule '{arguments['id']}'; schedule.list gives their ids", Fault.INVALID)
    context.record(events.SCHEDULE_DELETED, {"id": arguments["id"]})


def _shown(made: MadeSchedule) -> JsonObject:
    upcoming = made.schedule.after(time.time())
    return {
        "id": made.id,
        "schedule": str(made.schedule),
        "message": made.message,
        "next": instant(upcoming) if upcoming and upcoming < made.expires_at else None,
        "expires_at": instant(made.expires_at),
    }
