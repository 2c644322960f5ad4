"""Key-value memory. A write is an event, so it commits with whatever caused it."""

import re
import time

from agentsd.contracts import events
from agentsd.contracts.durations import seconds
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, check_depth, encode
from agentsd.memory.writes import Record
from agentsd.store.value_cache import Scope

MAX_KEY_LENGTH = 1024
MAX_VALUE_BYTES = 1 << 20
MAX_WORDS = 32
SPACE_PATTERN = "^[a-z0-9][a-z0-9_-]{0,99}$"
OWN_SPACE = "self"
"""As a space's name: the calling agent's values that belong to no user."""


def check_value(value: Json) -> None:
    check_depth([value])  # an export holds it one level down
    if (size := len(encode(value).encode())) > MAX_VALUE_BYTES:
        raise InvalidInput(f"a value may have {MAX_VALUE_BYTES >> 20} MiB as JSON, and this has {size:,} bytes")


def checked_space(space: str) -> str:
    if not re.fullmatch(SPACE_PATTERN, space):
        raise InvalidInput("a space's name is up to 100 lowercase letters, digits, '-' and '_'")
    return space


def expiry(ttl: str | float | None) -> float | None:
    """When a value that is set now, to live this long, expires."""
    try:
        if ttl is not None and not seconds(ttl):
            raise ValueError("it must be longer than zero")
    except ValueError as error:
        raise InvalidInput(f"ttl: {error}") from None
    return None if ttl is None else time.time() + seconds(ttl)


def words_of(query: str) -> tuple[str, ...]:
    words = tuple(dict.fromkeys(query.split()))
    if len(words) > MAX_WORDS:
        raise InvalidInput(f"a search has at most {MAX_WORDS} words")
    return words


def set_value(record: Record, scope: Scope, key: str, value: Json, ttl: str | float | None = None) -> None:
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InvalidInput(f"a key has between 1 and {MAX_KEY_LENGTH} characters")
    check_value(value)
    facts = {"key": key, **scope.facts} | ({} if ttl is None else {"expires_at": expiry(ttl)})
    record(events.SCRATCH_SET if scope.run else events.MEMORY_SET, facts, value)


def delete_value(record: Record, scope: Scope, key: str) -> None:
    record(events.MEMORY_DELETED, {"key": key, **scope.facts}, None)
