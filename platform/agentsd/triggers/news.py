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

    def heritage_for(self, trigger: str) -> Heritage | None:
        """None if the trigger led to the run that this tells of. A few that listen to every run would otherwise
        multiply each other's runs at every hop."""
        if self.channel not in BUILT_IN:
            return self.heritage
        told = self.heritage.told
        return None if trigger in told else replace(self.heritage, told=(*told, trigger))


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
    own = [live.identity(origin.trigger, "Trigger")] if origin.trigger else []  # it may have been fired by hand
    told = tuple(dict.fromkeys([*origin.told, *own]))
    heritage = Heritage(user=origin.user, hops=origin.hops + 1, told=told, trace=origin.trace)
    return News(channel, data, heritage)
