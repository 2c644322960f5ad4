"""How the holder of the store sees a process that it serves, its own included."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.store.requests import Listen, Request

CONTROL = frozenset(
    {
        events.REVISION_APPLIED,
        events.AGENT_STARTED,
        events.AGENT_STOPPED,
        events.TRIGGER_PAUSED,
        events.TRIGGER_RESUMED,
        events.WAIT_ANSWERED,
        events.RUN_CANCELLING,
        events.RUN_RELEASED,
        events.RUN_REOPENED,
        events.SERVER_STOPPING,
    }
)
"""The events that every process is sent, since they bear on runs that it may be executing."""

Reply: TypeAlias = Callable[[Any, Exception | None], None]


class Job(NamedTuple):
    request: Request[Any]
    reply: Reply
    receipt: str | None = None
    """Set if the reply could be lost on its way. The job's commit then holds a receipt under this name."""
    resent: bool = False
    relayed: bool = False
    """It is a worker's, which the server passes on."""


class Listener:
    def __init__(self, deliver: Callable[[list[Row]], None]) -> None:
        self._deliver = deliver
        self.interest = Listen(frozenset(), everything=False)

    def offer(self, rows: list[Row]) -> None:
        if not self.interest.everything:
            roots = self.interest.roots
            rows = [row for row in rows if row[5] in CONTROL or row[2] in roots]
        if rows:
            self._deliver(rows)
