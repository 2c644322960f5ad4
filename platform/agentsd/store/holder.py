"""The process that has the file open: one thread commits whatever has queued up, and another runs queries."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from itertools import groupby
from typing import Any

import duckdb

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Entry
from agentsd.contracts.values import encode
from agentsd.store.database import Database, Reader
from agentsd.store.folder import StateFolder
from agentsd.store.peers import Job, Listener
from agentsd.store.requests import Append, Command, Query
from agentsd.store.wire import read_result

_log = logging.getLogger("agentsd.store")

_BROKEN = (duckdb.IOException, duckdb.FatalException, duckdb.InternalException, duckdb.TransactionException)


class Holder:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._db: Database | None = Database(folder)
        self._reader: Reader | None = None
        self._reading = threading.Lock()
        self._writes: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._reads: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.listeners: tuple[Listener, ...] = ()
        self._threads = [
            threading.Thread(target=self._write_until_closed, name="agentsd-writer", daemon=True),
            threading.Thread(target=self._read_until_closed, name="agentsd-reader", daemon=True),
        ]
        for thread in self._threads:
            thread.start()

    def submit(self, job: Job) -> None:
        self._writes.put(job)

    def close(self) -> None:
        """Finish every job that was submitted, then close the file."""
        for jobs, thread in zip((self._writes, self._reads), self._threads, strict=True):
            jobs.put(None)
            thread.join()
        self._discard()

    def _write_until_closed(self) -> None:
        while True:
            taken = [self._writes.get()]
            while not self._writes.empty():
                taken.append(self._writes.get())
            jobs = [job for job in taken if job and not (job.resent and self._already_done(job))]
            for appends, group in groupby(jobs, lambda job: isinstance(job.request, Append)):
                if appends:
                    self._append(list(group))
                else:
                    for job in group:
                        self._dispatch(job)
            if None in taken:
                return
            self._attempt([], Database.tidy)

    def _append(self, jobs: list[Job]) -> None:
        entries: list[Entry] = []
        for job in jobs:
            assert isinstance(job.request, Append)
            entries += job.request.entries
            if job.receipt and any(entry[4] != events.MODEL_DELTA for entry in job.request.entries):
                entries.append(_receipt(job.receipt, None))
        self._attempt(jobs, lambda db: db.append(entries))

    def _dispatch(self, job: Job) -> None:
        request = job.request
        if isinstance(request, Command):
            self._attempt([job], lambda db: _command(db, request, job.receipt))
        else:
            # A failure to catch up fails the query. Otherwise it is passed on, and the reader replies.
            passed_on = job._replace(reply=lambda _, error: job.reply(None, error) if error else self._reads.put(job))
            self._attempt([passed_on], lambda db: self._prepare_read(db, job))

    def _prepare_read(self, db: Database, job: Job) -> None:
        db.catch_up(job.request.needs)
        self._reader = self._reader or db.reader()

    def _attempt(self, jobs: list[Job], work: Callable[[Database], Any]) -> None:
        """Do the work, announce its events, and only then reply."""
        result = None
        error: Exception | None = None
        try:
            db = self._db = self._db or Database(self._folder)
            try:
                result = work(db)
            except _BROKEN as broken:
                error = self._recover(db, broken, all(isinstance(job.request, Append) for job in jobs))
            if error is None and db.appended:
                rows, db.appended = db.appended, []
                for listener in self.listeners:
                    listener.offer(rows)
        except duckdb.Error as refused:
            self._discard()
            error = StoreError(f"the store refused a request: {refused}")
        except Exception as raised:
            error = raised
        for job in jobs:
            job.reply(result, error)

    def _recover(self, db: Database, broken: Exception, appending: bool) -> StoreError | None:
        """Reopen the file, which is the only way to learn whether the commit that failed took effect."""
        _log.error("the store failed, and is being reopened: %s", broken)
        self._discard()
        self._db = Database(self._folder)
        if appending and db.appended and self._db.last_seq == db.last_seq:
            return None
        return StoreError(f"the store cannot be written: {broken}")

    def _discard(self) -> None:
        with self._reading:
            for connection in (self._reader, self._db):
                if connection:
                    connection.close()
            self._db = self._reader = None

    def _already_done(self, job: Job) -> bool:
        """Reply to a job that an earlier holder committed before it died."""
        if isinstance(job.request, Query):
            return False
        outcome: list[Any] = []
        lookup = "SELECT payload FROM events WHERE type = ? AND place = ?"
        probe = job._replace(reply=lambda found, error: outcome.extend((found, error)))
        self._attempt([probe], lambda db: db.rows(lookup, events.RECEIPT, job.receipt))
        found, error = outcome
        if found or error:
            job.reply(read_result(job.request, found[0][0]) if found else None, error)
        return bool(found or error)

    def _read_until_closed(self) -> None:
        while job := self._reads.get():
            assert isinstance(job.request, Query)
            result = None
            error: Exception | None = None
            try:
                with self._reading:
                    if self._reader is None:
                        raise StoreError("the store is being reopened; try again")
                    result = job.request.run(self._reader)
            except duckdb.Error as refused:
                error = StoreError(f"the store cannot be read: {refused}")
            except Exception as raised:
                error = raised
            job.reply(result, error)


def _command(db: Database, command: Command[Any], receipt: str | None) -> Any:
    db.catch_up(command.needs)
    with db.transaction():
        result = command.run(db)
        if receipt and db.appended:
            db.append([_receipt(receipt, result)])
    return result


def _receipt(name: str, result: object) -> Entry:
    return time.time(), None, None, None, events.RECEIPT, name, None, encode(result)
