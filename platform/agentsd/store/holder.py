"""The process that has the file open: one thread commits whatever has queued up, and others run queries."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from itertools import groupby
from typing import Any

import duckdb

from agentsd.contracts import events
from agentsd.contracts.errors import AgentsdError, StoreError, Unwritable
from agentsd.contracts.events import Entry, Row
from agentsd.contracts.values import encode
from agentsd.store.catching_up import read_unwritten
from agentsd.store.database import Database
from agentsd.store.folder import StateFolder
from agentsd.store.peers import Job, Listener
from agentsd.store.readers import ReadingThread
from agentsd.store.requests import Append, Command, Exclusive, Query
from agentsd.store.values import KeyRequest
from agentsd.store.wire import read_result

_log = logging.getLogger("agentsd.store")

_BROKEN = (duckdb.IOException, duckdb.FatalException, duckdb.InternalException, duckdb.TransactionException)


class _CloseFile(Exclusive[None], frozen=True):
    def run(self, folder: StateFolder) -> None:
        _log.error("a query found the store broken, and it is being reopened")


class Holder:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._db: Database | None = Database(folder)
        self._in_doubt: list[Row] = []
        """The events of a commit that failed. Only reopening the file tells whether it took effect."""
        self._failing = False
        self._writes: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.listeners: tuple[Listener, ...] = ()
        reopen = Job(_CloseFile(), lambda *_: None)
        self._readers = {slow: ReadingThread(self.submit, lambda: self.submit(reopen)) for slow in (False, True)}
        self._writer = threading.Thread(target=self._write_until_closed, name="agentsd-writer", daemon=True)
        self._writer.start()

    def submit(self, job: Job) -> None:
        self._writes.put(job)

    def close(self) -> None:
        """Finish every job that was submitted, then close the file."""
        self._writes.put(None)
        self._writer.join()
        for reader in self._readers.values():
            reader.stop()
        self._close_file()

    def _write_until_closed(self) -> None:
        while True:
            taken = [self._writes.get()]
            while not self._writes.empty():
                taken.append(self._writes.get())
            for kind, group in groupby(filter(None, taken), _shares_a_commit_with):
                if kind is Append:
                    self._append(list(group))
                elif kind is KeyRequest:
                    self._decide(list(group))
                else:
                    for job in group:
                        self._dispatch(job)
            if None in taken:
                return
            if self._db and self._db.lagging:
                self._attempt([], Database.tidy)
                if all(reader.idle for reader in self._readers.values()):
                    self._attempt([], Database.shed_cache)

    def _append(self, jobs: list[Job]) -> None:
        entries: list[Entry] = []
        for job in jobs:
            assert isinstance(job.request, Append)
            entries += job.request.entries
            if job.receipt and any(entry[4] != events.MODEL_DELTA for entry in job.request.entries):
                entries.append(_receipt(job.receipt, None))
        self._attempt(jobs, lambda db: db.append(entries))

    def _decide(self, jobs: list[Job]) -> None:
        """Each sees what those before it wrote, so none is answered before the commit."""
        outcomes: list[tuple[Any, Exception | None]] = []

        def decide(db: Database) -> None:
            db.values.wake(db)
            entries: list[Entry] = []
            for job in jobs:
                assert isinstance(job.request, KeyRequest)
                try:
                    result, written = job.request.decide(db)
                except AgentsdError as refused:
                    outcomes.append((None, refused))
                else:
                    outcomes.append((result, None))
                    db.values.note(written)
                    entries += written
            db.append(entries)
            db.values.trim()

        def reply(_: Any, error: Exception | None) -> None:
            for index, job in enumerate(jobs):
                job.reply(*((None, error) if error else outcomes[index]))

        self._attempt([jobs[0]._replace(reply=reply)], decide)

    def _dispatch(self, job: Job) -> None:
        request = job.request
        if isinstance(request, Query):
            self._pass_on(job, self._readers[request.slow])
        elif isinstance(request, Exclusive):
            self._close_file()
            try:
                result = request.run(self._folder)
            except Exception as error:
                return job.reply(None, error)
            if request.tells:
                self._attempt([], Database.repeat_last)
            job.reply(result, None)
        elif not self._already_done(job):
            if isinstance(request, Command):
                self._attempt([job], lambda db: _command(db, request, job.receipt))
            else:
                self._append([job])
        return None

    def _pass_on(self, job: Job, reader: ReadingThread) -> None:
        """The reader replies, unless the projections cannot be written."""
        query = job.request
        assert isinstance(query, Query)

        def prepare(db: Database) -> None:
            if query.reads_events:
                db.settle()
            db.catch_up(query.needs)
            reader.connect(db)

        def go_on(_: Any, error: Exception | None) -> None:
            if isinstance(error, Unwritable) and not query.own_transaction:
                self._attempt([job], lambda db: read_unwritten(query, db))
            else:
                job.reply(None, error) if error else reader.submit(job)

        self._attempt([job._replace(reply=go_on)], prepare)

    def _attempt(self, jobs: list[Job], work: Callable[[Database], Any]) -> None:
        """Do the work, announce its events, and only then reply."""
        result = None
        error: Exception | None = None
        try:
            db = self._db or self._open()
            try:
                result = work(db)
            except _BROKEN as broken:
                result = self._recover(db, broken)
            else:
                if db.appended:
                    rows, db.appended, self._failing = db.appended, [], False
                    self._announce(rows)
        except AgentsdError as raised:
            error = raised
        except Exception as refused:
            self._close_file()  # the appender may hold half of a commit
            error = StoreError(f"the store refused a request: {refused}")
        for job in jobs:
            job.reply(result, error)

    def _recover(self, db: Database, broken: Exception) -> Any:
        """A checkpoint can fail after its commit is on disk. The work then counts as done."""
        if not self._failing:
            _log.error("the store failed, and is being reopened: %s", broken)
        self._failing, self._in_doubt = True, db.appended
        self._close_file()
        if self._open().last_seq == db.last_seq and db.appended:
            return db.outcome
        raise Unwritable(f"the store cannot be written: {broken}")

    def _open(self) -> Database:
        db = self._db = Database(self._folder)
        rows, self._in_doubt = self._in_doubt, []
        if rows and rows[-1][0] == db.last_seq:
            self._announce(rows)
        return db

    def _announce(self, rows: list[Row]) -> None:
        for listener in self.listeners:
            listener.offer(rows)

    def _close_file(self) -> None:
        for reader in self._readers.values():
            reader.disconnect()
        if self._db:
            self._db.close()
        self._db = None

    def _already_done(self, job: Job) -> bool:
        """Reply to a job that was committed before: by a holder that then died, or by a commit that seemed to fail."""
        request = job.request
        if not job.resent and not isinstance(request, Append):
            return False

        def look(db: Database) -> list[Any]:
            if isinstance(request, Append) and request.again and db.holds(request.entries):
                return [("null",)]
            receipt = "SELECT payload FROM events WHERE type = ? AND place = ?"
            return db.rows(receipt, events.RECEIPT, job.receipt) if job.resent else []

        outcome: list[Any] = []
        self._attempt([job._replace(reply=lambda found, error: outcome.extend((found, error)))], look)
        found, error = outcome
        if found or error:
            job.reply(read_result(request, found[0][0]) if found else None, error)
        return bool(found or error)


def _shares_a_commit_with(job: Job) -> type | None:
    if isinstance(job.request, Append):
        return None if job.resent or job.request.again else Append
    return KeyRequest if isinstance(job.request, KeyRequest) else None


def _command(db: Database, command: Command[Any], receipt: str | None) -> Any:
    db.catch_up(command.needs)
    with db.transaction():
        result = db.outcome = command.run(db)
        if receipt and db.appended:
            db.append([_receipt(receipt, result)])
    db.outcome = None
    return result


def _receipt(name: str, result: object) -> Entry:
    return time.time(), None, None, None, events.RECEIPT, name, None, encode(result)
