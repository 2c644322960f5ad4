"""An event of the journal, as the triggers on its channel see it."""

from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.channels import BUILT_IN
from agentsd.contracts.events import Event, Row
from agentsd.contracts.runs import Heritage, Origin
from agentsd.contracts.values import Json
from agentsd.engines.deployments import Deployment

_CHANNELS = {event_type: channel for channel, types in BUILT_IN.items() for event_type in types}


class News(NamedTuple):
    channel: str
    data: Json
    heritage: Heritage
    about_trigger: str | None = None
    """A trigger is not told of its own runs."""


def news_of(row: Row, origin: Origin | None, live: Deployment) -> News | None:
    """`origin` is that of the top run, for an event that tells of a run."""
    event = Event.of(row)
    facts = event.data
    if event.type == events.EMITTED:
        heritage = msgspec.convert(facts.get("heritage", {}), Heritage)
        return News(facts["channel"], event.payload, replace(heritage, hops=heritage.hops + 1))

    channel = _CHANNELS[event.type]
    if event.type == events.REVISION_APPLIED:
        data = {"revision": facts["number"], "by": facts["applied_by"], "summary": facts["summary"]}
        return News(channel, data, Heritage(hops=1))
    if event.type in events.HEALTH:
        data = {"part": event.type.partition(".")[0], **{key: facts.get(key) for key in ("name", "state", "reason")}}
        return News(channel, data, Heritage(hops=1))

    waits = event.type == events.WAIT_STARTED
    if origin is None or origin.rehearsal or (facts["kind"] == "sleep" if waits else event.run != event.root):
        return None
    data = {"run": event.root, **{key: getattr(origin, key) for key in ("agent", "skill", "trigger", "thread", "user")}}
    if waits:
        data |= {"kind": facts["kind"], "tool": facts["tool"]}
    else:
        data |= {"output": event.payload, "error": facts.get("error"), "fault": facts.get("fault")}
    heritage = Heritage(user=origin.user, hops=origin.hops + 1, trace=origin.trace)
    return News(channel, data, heritage, origin.trigger and live.identity(origin.trigger, "Trigger"))
