"""Makes runs take turns: on a thread one at a time and in order, and for an agent up to its `concurrency`."""

import asyncio
import fcntl
import hashlib
import os
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple, Protocol

_POLL = 0.05


class _Lane:
    def __init__(self, name: str) -> None:
        self.name = name
        self.width = 1
        self.busy = 0
        self.queues: dict[str | None, deque[asyncio.Future[None]]] = {}
        self.first_byte = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=5).digest()) << 20
        self.tried = 0
        self.spare: deque[int] = deque()
        """The slots below `tried` that this process does not hold. The last is the likeliest to be free."""


class Turn(NamedTuple):
    lane: _Lane
    slot: int


class Turns(Protocol):
    async def enter(self, name: str, width: int = 1, party: str | None = None) -> Any: ...

    def leave(self, turn: Any) -> None: ...


class Lanes:
    """Within a process, each party's runs go in order and the parties go round, so that one party's backlog does not
    hold up another's run. Between processes, each slot is a lock on one byte of a file."""

    def __init__(self, lock_file: Path) -> None:
        self._lanes: dict[str, _Lane] = {}
        self._descriptor = os.open(lock_file, os.O_RDWR | os.O_CREAT, 0o600)

    async def enter(self, name: str, width: int = 1, party: str | None = None) -> Turn:
        lane = self._lanes.get(name) or self._lanes.setdefault(name, _Lane(name))
        lane.width = width
        if lane.busy < width and not lane.queues:
            lane.busy += 1
        else:
            await self._queue(lane, party)
        try:
            while (slot := self._lock(lane)) is None:
                await asyncio.sleep(_POLL)
        except BaseException:
            self._pass_on(lane)
            raise
        return Turn(lane, slot)

    def leave(self, turn: Turn) -> None:
        fcntl.lockf(self._descriptor, fcntl.LOCK_UN, 1, turn.lane.first_byte + turn.slot)
        turn.lane.spare.append(turn.slot)
        self._pass_on(turn.lane)

    def close(self) -> None:
        os.close(self._descriptor)

    async def _queue(self, lane: _Lane, party: str | None) -> None:
        admitted = asyncio.get_running_loop().create_future()
        lane.queues.setdefault(party, deque()).append(admitted)
        self._admit(lane)
        try:
            await admitted
        except asyncio.CancelledError:
            if not admitted.cancelled():
                self._pass_on(lane)
            raise

    def _pass_on(self, lane: _Lane) -> None:
        lane.busy -= 1
        self._admit(lane)
        if not lane.busy:
            del self._lanes[lane.name]

    def _admit(self, lane: _Lane) -> None:
        while lane.queues and lane.busy < lane.width:
            party = next(iter(lane.queues))
            queue = lane.queues.pop(party)
            admitted = queue.popleft()
            if queue:
                lane.queues[party] = queue
            if not admitted.cancelled():
                lane.busy += 1
                admitted.set_result(None)

    def _lock(self, lane: _Lane) -> int | None:
        for _ in range(len(lane.spare)):
            if self._takes(lane, slot := lane.spare.pop()):
                return slot
        for slot in range(lane.tried, lane.width):
            lane.tried += 1
            if self._takes(lane, slot):
                return slot
        return None

    def _takes(self, lane: _Lane, slot: int) -> bool:
        try:
            if slot < lane.width:
                fcntl.lockf(self._descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, lane.first_byte + slot)
                return True
        except (BlockingIOError, PermissionError):
            pass
        lane.spare.appendleft(slot)
        return False
