"""The channels that events are sent on."""

import re
from types import MappingProxyType

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, encode

EMIT = "event.emit"
CHANNEL_PATTERN = "[a-z0-9][a-z0-9_.-]{0,99}"
CHANNEL_RULE = "a channel's name is up to 100 lowercase letters, digits, '.', '-' and '_'"
RESERVED = "platform."
ABOUT_RUNS = "platform.run."
MAX_DATA_BYTES = 1 << 20

MAX_HOPS = 10
"""How many events in a row may each start a run that causes the next."""

BUILT_IN = MappingProxyType(
    {
        "platform.run.succeeded": (events.RUN_SUCCEEDED,),
        "platform.run.failed": (events.RUN_FAILED,),
        "platform.run.cancelled": (events.RUN_CANCELLED,),
        "platform.run.waiting": (events.WAIT_STARTED,),
        "platform.revision.applied": (events.REVISION_APPLIED,),
        "platform.health.changed": events.HEALTH,
    }
)
"""The platform's own channels, each with the events of the journal that it carries."""


def check_event(channel: str, data: Json) -> None:
    """Refuse what nobody but the platform may send."""
    if not re.fullmatch(CHANNEL_PATTERN, channel):
        raise InvalidInput(CHANNEL_RULE)
    if channel.startswith(RESERVED):
        raise InvalidInput(f"only the platform sends on the channels that start with '{RESERVED}'")
    if len(encode(data).encode()) > MAX_DATA_BYTES:
        raise InvalidInput(f"an event's data has at most {MAX_DATA_BYTES >> 20} MiB")
