"""The marks of the requests that came with an idempotency key, packed, since a day may bring a million."""

import struct
from collections import OrderedDict
from typing import NamedTuple

_PACKED = struct.Struct("16sd")
_DROPPED_AT_ONCE = 1000


class Seen(NamedTuple):
    request: str
    """The hash of its sender and key, a colon, and the hash of what it asks. Each has 32 hexadecimal digits."""
    time: float
    run: str | None


class Marks:
    def __init__(self) -> None:
        self._packed: OrderedDict[bytes, bytes] = OrderedDict()

    def __len__(self) -> int:
        return len(self._packed)

    def add(self, seen: Seen) -> None:
        key, asked = map(bytes.fromhex, seen.request.split(":"))
        self._packed[key] = _PACKED.pack(asked, seen.time) + (seen.run or "").encode()
        self._packed.move_to_end(key)

    def get(self, key: str) -> Seen | None:
        if not (packed := self._packed.get(bytes.fromhex(key))):
            return None
        asked, time = _PACKED.unpack_from(packed)
        return Seen(f"{key}:{asked.hex()}", time, packed[_PACKED.size :].decode() or None)

    def drop_before(self, time: float, key: str) -> None:
        """This key's mark if it is older, and some of the others that are."""
        if (seen := self.get(key)) and seen.time < time:
            del self._packed[bytes.fromhex(key)]
        for _ in range(min(len(self), _DROPPED_AT_ONCE)):
            if _PACKED.unpack_from(next(iter(self._packed.values())))[1] >= time:
                return
            self._packed.popitem(last=False)
