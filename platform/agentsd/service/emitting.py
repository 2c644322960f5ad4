"""Sending an event from outside any run."""

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.channels import check_event
from agentsd.contracts.runs import Heritage
from agentsd.contracts.values import Json, as_json, plain
from agentsd.service.core import Core
from agentsd.service.who import current_trace, whoami
from agentsd.store.deliveries import EmitOnce, hashed_id


class Emitted(Struct, frozen=True):
    channel: str
    triggers: list[str]
    """Those that listen on it."""
    duplicate: bool
    server: bool
    """Whether a server is running. If none is, the next to start delivers it."""


class Emitting:
    _core: Core

    async def emit(self, channel: str, data: Json = None, *, key: str | None = None) -> Emitted:
        """Send an event, and return once it is on disk. A second one with the same key is dropped."""
        core, data = self._core, as_json(data, "the data is not a JSON value")
        check_event(channel, data)
        live, sent = await core.current(), True
        core.check_backlog()
        facts = {"channel": channel, "by": whoami(), "heritage": plain(Heritage(trace=current_trace()))}
        if key is None:
            core.store.check_writable()
            core.record(events.EMITTED, facts, data)
            await core.store.acknowledged()
        else:
            sent = await core.store.ask(
                EmitOnce(str(hashed_id(f"by {whoami()}", key)), facts, core.secrets.encode(data))
            )
        listeners = [name for name, it in live.revision.triggers.resources.items() if it.spec.get("event") == channel]
        return Emitted(channel, listeners, not sent, core.store.server or core.store.served_elsewhere)
