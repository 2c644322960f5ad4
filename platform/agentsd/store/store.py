"""The store as async code sees it: requests, the group-committed journal, and news of events."""

import asyncio
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, TypeAlias, TypeVar

from agentsd.contracts.errors import StoreError, Unwritable
from agentsd.contracts.events import Entry, Row
from agentsd.contracts.values import well_formed
from agentsd.store.fingerprints import Fingerprints
from agentsd.store.folder import StateFolder
from agentsd.store.folder_link import FolderLink
from agentsd.store.link import Link
from agentsd.store.peers import Job
from agentsd.store.requests import Append, Listen, Request

_log = logging.getLogger("agentsd.store")

_Result = TypeVar("_Result")
_RETRY_PAUSE = 1.0

Observer: TypeAlias = Callable[[list[Row] | None], None]
"""Gets committed events, or None when it may have missed some and should look again."""


class Store:
    def __init__(
        self,
        folder: StateFolder,
        *,
        server: bool = False,
        link: Link | None = None,
        fingerprints: Fingerprints | None = None,
    ) -> None:
        """`fingerprints` learn those of the store's holder, or are told to the others if this one does."""
        folder.create()
        if server:
            folder.become_server()
        self.folder = folder
        self.server = server
        self.failure: StoreError | None = None
        """Why the last commit failed. Its events are kept, in order, and tried again."""
        self.patient = ContextVar("patient", default=False)
        """Set within a run, whose requests wait for the store to recover instead of failing."""
        self._link = link or FolderLink(folder, server, fingerprints or Fingerprints())
        self.clock = self._link.clock
        """What timeouts and time budgets go by."""
        self._loop = asyncio.get_running_loop()
        self._entries: list[Entry] = []
        self.append = self._entries.append
        """Queue an event. It goes out with the next commit, and causes none by itself."""
        self._waiting: list[asyncio.Future[None]] = []
        self._in_flight: list[asyncio.Future[None]] | None = None
        self._impatient: set[asyncio.Future[None]] = set()
        self._flush_wanted = False
        self._observers: dict[str | None, list[Observer]] = {}
        self._closed = False
        self._link.open(lambda rows: self._soon(self._tell, rows))
        if server:
            self._link.submit(Listen(frozenset(), everything=True), lambda *_: None)

    @property
    def served_elsewhere(self) -> bool:
        """Whether another process is the server, and so executes the runs."""
        return self._link.served_elsewhere

    async def ask(self, request: Request[_Result]) -> _Result:
        """Run a request. It sees every event that this process appended before."""
        if self._entries or self._in_flight is not None:
            with suppress(StoreError):
                await self.acknowledged()
        while True:
            try:
                return await self._submit(request)
            except Unwritable:
                if not self.patient.get():
                    raise
            await asyncio.sleep(_RETRY_PAUSE)

    def _submit(self, request: Request[_Result]) -> asyncio.Future[_Result]:
        future: asyncio.Future[_Result] = self._loop.create_future()
        self._link.submit(request, lambda result, error: self._soon(_settle, future, result, error))
        return future

    def relay(self, job: Job) -> None:
        """Run a worker's request. Its reply comes on the event loop, after the news of what it committed."""
        self._link.relay(job._replace(reply=partial(self._soon, job.reply)))

    def flush(self) -> None:
        """Commit soon: after all that is ready to run has run, and may have joined the commit."""
        if not self._flush_wanted:
            self._flush_wanted = True
            if self._in_flight is None:
                self._loop.call_soon(self._commit)

    def committed(self) -> asyncio.Future[None]:
        """Done once all that was appended is on disk, however long the store takes to recover."""
        future = self._loop.create_future()
        if self._in_flight is not None and not self._entries:
            self._in_flight.append(future)
        else:
            self._waiting.append(future)
            self.flush()
        return future

    def check_writable(self) -> None:
        """Call it before an append that will be acknowledged, or what was refused would be committed later."""
        if self.failure:
            raise self.failure.with_traceback(None)

    async def acknowledged(self) -> None:
        """Like `committed`, for callers that someone is waiting on: a failed commit raises."""
        self.check_writable()
        future = self.committed()
        self._impatient.add(future)
        try:
            await future
        finally:
            self._impatient.discard(future)

    def _commit(self) -> None:
        entries, self._in_flight, self._waiting = self._entries.copy(), self._waiting, []
        self._entries.clear()
        self._flush_wanted = False
        if entries:
            self._send(Append(entries))
        else:
            self._finish(Append(entries), None)

    def _send(self, append: Append) -> None:
        self._link.submit(append, lambda _, error: self._soon(self._finish, append, error))

    def _finish(self, append: Append, error: Exception | None) -> None:
        if error:
            if not self.failure and not self._link.forsaken:
                _log.error("%s; runs are paused until it recovers", error)
            self.failure = error if isinstance(error, StoreError) else StoreError(str(error))
            for future in self._impatient:
                _settle(future, None, self.failure)
            if not self._closed:
                self._loop.call_later(_RETRY_PAUSE, self._send, _to_retry(append))
            return
        waiting, self._in_flight, self.failure = self._in_flight or (), None, None
        for future in waiting:
            if not future.done():
                future.set_result(None)
        if self._flush_wanted:
            self._loop.call_soon(self._commit)

    def observe(self, observer: Observer) -> None:
        """Get every event if this is the server, and otherwise at least those that steer runs."""
        self._observers.setdefault(None, []).append(observer)

    @contextmanager
    def following(self, root: str, observer: Observer) -> Iterator[None]:
        """Get the events of a run and its descendants, from now on."""
        observers = self._observers.setdefault(root, [])
        observers.append(observer)
        self._listen()
        try:
            yield
        finally:
            observers.remove(observer)
            if not observers:
                self._observers.pop(root, None)  # closing has cleared them
                self._listen()

    def _listen(self) -> None:
        if not self.server:
            self._link.submit(Listen(frozenset(filter(None, self._observers)), everything=False), lambda *_: None)

    def _tell(self, rows: list[Row] | None) -> None:
        news: dict[str | None, Any] = dict.fromkeys(self._observers) if rows is None else {None: rows}
        if rows and len(self._observers) > (None in self._observers):
            for row in rows:
                if row[2] and row[2] in self._observers:
                    news.setdefault(row[2], []).append(row)
        for root, its_rows in news.items():
            for observer in tuple(self._observers.get(root, ())):
                observer(its_rows)

    def _soon(self, callback: Callable[..., None], *arguments: object) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(callback, *arguments)

    async def close(self) -> None:
        try:
            with suppress(StoreError):
                await self.acknowledged()
            self._closed = True
            self._observers.clear()
            await asyncio.to_thread(self._link.close)
        finally:
            self.folder.leave()


def _to_retry(append: Append) -> Append:
    """Text that cannot be stored is mended, or it would fail every attempt and hold up all runs."""
    mended: list[Any] = [
        tuple(well_formed(part) if isinstance(part, str) else part for part in entry) for entry in append.entries
    ]
    return Append(mended, again=True)


def _settle(future: asyncio.Future[Any], result: object, error: Exception | None) -> None:
    if future.done():
        return
    if error:
        future.set_exception(error)
    else:
        future.set_result(result)
