"""Takes in a value that a caller gives, however large."""

import asyncio
from contextlib import suppress

from agentsd.contracts.values import Json, as_json, encode

_CHECKED_IN_PLACE = 256 << 10


async def given_json(value: object, complaint: str) -> Json:
    """Like `as_json`, but a large value is checked on a thread."""
    large = False
    with suppress(TypeError, ValueError, RecursionError):  # `as_json` says what is wrong
        large = len(encode(value)) > _CHECKED_IN_PLACE
    return await asyncio.to_thread(as_json, value, complaint) if large else as_json(value, complaint)
