"""Keeps one copy in step with the server, for all the calls of a worker that use it at once."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from pathlib import Path
from types import NoneType
from typing import TypeVar

from agentsd.contracts.errors import Failure, OutcomeUnknown, ToolError
from agentsd.contracts.values import well_formed
from agentsd.contracts.waiting import in_thread
from agentsd.engines.mirror.copies import Copy
from agentsd.engines.mirror.courier import Courier
from agentsd.engines.mirror.needs import Need
from agentsd.engines.mirror.parcels import Vanished, pack
from agentsd.engines.mirror.protocol import OVERTAKEN, Fetch, Listing, Look, Place, Push, Receipt, Refusal

_T = TypeVar("_T")
_BATCH_BYTES, _BATCH_FILES = 64 << 20, 5000
_ATTEMPTS = 10
_PARTING_TIME = 60.0


class Visit:
    """A call that is under way in the copy."""

    def __init__(self, place: Place, need: Need, paths: Collection[str]) -> None:
        self.place = place
        self.need = need
        self.paths = None if need.depth and need.content else paths
        """None if it may come upon any file."""
        self.refused: dict[str, Refusal] = {}
        self.is_partly_saved = False
        """Whether a push may have taken along what it had changed so far."""

    def covers(self, path: str) -> bool:
        return self.paths is None or path in self.paths


class Mirror:
    def __init__(self, top: Path, courier: Courier) -> None:
        self.copy = Copy(top)
        self._courier = courier
        self._lock = asyncio.Lock()
        self._visits: set[Visit] = set()

    async def refresh(self, place: Place, need: Need) -> None:
        async with self._lock:
            await self._pull(place, need)

    @asynccontextmanager
    async def visit(self, place: Place, need: Need) -> AsyncIterator[Visit]:
        """What a call changed before it failed is kept, as it would be on the server.

        If it is cancelled, that holds only if a part is there already, such as the overwriting of a file it copied.
        """
        async with self._lock:
            visit = Visit(place, need, await self._pull(place, need))
            self._visits.add(visit)
        try:
            yield visit
        except (Failure, asyncio.CancelledError) as error:
            if need.changes and (isinstance(error, Failure) or visit.is_partly_saved):
                with suppress(Failure, TimeoutError):
                    await self.save(visit)
            raise
        finally:
            self._visits.remove(visit)
            if self.copy.displaced and not self._lock.locked():  # its holder may be waiting for the server
                async with self._lock:
                    if not self._visits:
                        await in_thread(self.copy.drop_displaced)

    async def save(self, visit: Visit) -> dict[str, Refusal]:
        """Gives the changes that were not kept. Nobody can tell which of two calls made one, so both are told."""
        async with _limit_if_cancelled(), self._lock:
            await self._share(visit.place, visit.paths)
        return visit.refused

    async def add(self, place: Place, paths: Collection[str]) -> dict[str, Refusal]:
        """Save files that were made without a visit."""
        async with _limit_if_cancelled(), self._lock:
            return (await self._push(place, paths))[0]

    async def alone(self, place: Place, need: Need, change: Callable[[], Awaitable[_T]], *, harmless: bool) -> _T:
        """Make a brief change, again until no other worker's comes first. If it is `harmless`, also when in doubt."""
        async with self._lock:
            while True:
                paths = await self._pull(place, need)
                if self._visits:
                    await self._share(place, paths)
                result = await change()
                refused, again = await self._push(place, paths)
                if not refused:
                    return result
                path, refusal = next(iter(refused.items()))
                if not refusal.overtaken:
                    raise ToolError(f"{path}: {refusal.reason}")
                if again and not harmless:
                    raise OutcomeUnknown(f"the server's answer was lost, and {path} has changed since")

    async def _share(self, place: Place, paths: Collection[str] | None) -> None:
        """Push what the calls under way have changed."""
        for visit in self._visits:
            visit.is_partly_saved = True
        refused, _ = await self._push(place, paths)
        if self.copy.displaced:
            refused |= dict.fromkeys(await in_thread(self.copy.written_in_vain), OVERTAKEN)
        for visit in self._visits:
            if visit.need.changes:
                visit.refused |= {path: refusal for path, refusal in refused.items() if visit.covers(path)}

    async def _pull(self, place: Place, need: Need, undoing: Collection[str] = ()) -> Collection[str]:
        visits = [*self._visits]

        def wanted(path: str) -> float:
            return max([need.content, *(it.need.content for it in visits if it.covers(path))])

        def in_use(path: str) -> bool:
            return path not in undoing and any(it.need.changes and it.covers(path) for it in visits)

        try:
            listing = await self._courier.ask("list", Look(place, need.paths, need.depth), Listing)
            for batch in _batches(await in_thread(self.copy.follow, listing, wanted, in_use)):
                async with self._courier.exchange("fetch", [*pack(Fetch(place, batch))], NoneType) as (parcel, _):
                    await in_thread(self.copy.fill, batch, parcel, in_use)
        except OSError as error:
            raise ToolError(f"the files cannot be brought to this worker: {error.strerror}") from None
        return listing.entries.keys()

    async def _push(self, place: Place, paths: Collection[str] | None) -> tuple[dict[str, Refusal], bool]:
        try:
            for attempt in count(1):
                changes, stamps = await in_thread(self.copy.changes, paths)
                if not changes:
                    return {}, False
                files = [path for path, change in changes.items() if change.entry and change.entry.kind == "file"]
                body = pack(Push(place, changes), self.copy.top, files, all_there=attempt < _ATTEMPTS)
                with suppress(Vanished):  # such as the temporary file of another call under way
                    async with self._courier.exchange("push", body, Receipt) as (parcel, again):
                        receipt = parcel.message
                    break
        except (OSError, Failure) as error:
            raise OutcomeUnknown(f"its changes to files may not have been kept: {error}") from None
        await in_thread(self.copy.confirm, receipt, stamps)
        if receipt.refused:
            await self._pull(place, Need([*receipt.refused], content=0), undoing=receipt.refused)
        return receipt.refused, again


def described(refused: dict[str, Refusal]) -> list[str]:
    return [f"{well_formed(path)}: {refusal.reason}" for path, refusal in refused.items()]


def require_kept(refused: dict[str, Refusal]) -> None:
    if refused:
        raise OutcomeUnknown(f"it ran, but a change was not kept: {'; '.join(described(refused)[:3])}")


def _limit_if_cancelled() -> asyncio.Timeout:
    """The courier tries until it is interrupted, and a call that is cancelled or out of time has had that already."""
    task = asyncio.current_task()
    return asyncio.timeout(_PARTING_TIME if task and task.cancelling() else None)


def _batches(sizes: dict[str, int]) -> Iterator[list[str]]:
    batch, total = [], 0
    for path, size in sizes.items():
        batch.append(path)
        if (total := total + size) >= _BATCH_BYTES or len(batch) >= _BATCH_FILES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
