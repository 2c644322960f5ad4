"""Makes a request that is sent again under the same key take effect once.

A request's mark is a hash of its sender and key, then one of what it asks. A request that starts or moves a run
stores the mark in that very commit, and when it comes again is carried out again, on the run that it already has.
Any other has its answer stored once it is done. The marks of a day are held in memory, so no check reads the store.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, Overloaded
from agentsd.contracts.values import Json, decode, digest, encode
from agentsd.service.marks import Marks, Seen
from agentsd.service.who import whoami
from agentsd.store.repeats import PlacesSince, RequestsBetween, StoredAnswer
from agentsd.supplies import Supplies

KEPT_FOR = 86400
MAX_KEYS = 1_000_000
_READ_AT_ONCE = 20_000


class Repeats:
    def __init__(self, supplies: Supplies) -> None:
        self._store = supplies.store
        self._secrets = supplies.secrets
        self._seen = Marks()
        self._under_way: dict[str, asyncio.Event] = {}
        self._loading = asyncio.Lock()
        self._loaded = False
        self._request: ContextVar[str | None] = ContextVar("request", default=None)
        """Not the module's: a run inherits it, and one of its tools may open a project and start runs there."""

    @property
    def request(self) -> str | None:
        """The mark of the request in hand, if it has a key."""
        return self._request.get()

    async def once(self, key: str, asked: object, work: Callable[[], Awaitable[Json]]) -> tuple[Json, bool]:
        """The result, and whether the request is a repeat. One that was refused leaves its key unused."""
        key = digest([whoami(), key])[:32]
        request = f"{key}:{digest(asked)[:32]}"
        await self._load()
        while (first := self._under_way.get(key)) and not self._seen.get(key):
            await first.wait()
        self._seen.drop_before(time.time() - KEPT_FOR, key)
        if seen := self._seen.get(key):
            if seen.request != request:
                raise Conflict("this Idempotency-Key was used for another request; give each its own")
            return await (self._carry_out(request, work) if seen.run else self._answer_to(seen)), True
        if len(self._seen) >= MAX_KEYS:
            raise Overloaded(f"{MAX_KEYS:,} idempotency keys were used within a day, which is the most that are kept")
        done = self._under_way[key] = asyncio.Event()
        try:
            result = await self._carry_out(request, work)
            if not self._seen.get(key):
                await self._keep(request, result)
            return result, False
        finally:
            del self._under_way[key]
            done.set()

    def earlier_run(self) -> str | None:
        """The run that the request in hand started or moved when it first came."""
        seen = self._seen.get((self.request or "").partition(":")[0])
        return seen.run if seen else None

    def note_run(self, run_id: str) -> None:
        """The request in hand has started or moved this run, and its mark is stored with that."""
        if request := self.request:
            self._note(Seen(request, time.time(), run_id))

    def _note(self, seen: Seen) -> None:
        self._seen.add(seen)
        if waiting := self._under_way.get(seen.request.partition(":")[0]):
            waiting.set()

    async def _carry_out(self, request: str, work: Callable[[], Awaitable[Json]]) -> Json:
        before = self._request.set(request)
        try:
            return await work()
        finally:
            self._request.reset(before)

    async def _keep(self, request: str, result: Json) -> None:
        now, data, answer = time.time(), encode({"request": request}), self._secrets.encode(result)
        self._store.append((now, None, None, None, events.REQUEST_ANSWERED, None, data, answer))
        self._note(Seen(request, now, None))
        await self._store.acknowledged()

    async def _answer_to(self, seen: Seen) -> Json:
        await self._store.acknowledged()  # its commit may have failed, and be waiting for another try
        if answer := await self._store.ask(StoredAnswer(seen.request, seen.time)):
            return decode(answer)
        raise Conflict("this request was carried out before, and its answer is no longer kept")

    async def _load(self) -> None:
        async with self._loading:
            if not self._loaded:
                first, stop = await self._store.ask(PlacesSince(time.time() - KEPT_FOR))
                for start in range(first, stop, _READ_AT_ONCE):
                    for found in await self._store.ask(RequestsBetween(start, start + _READ_AT_ONCE)):
                        self._seen.add(Seen(*found))
                self._loaded = True
