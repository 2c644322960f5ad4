"""A thread that runs queries beside the writer, on a connection of its own."""

import queue
import threading
from collections.abc import Callable

import duckdb

from agentsd.contracts.errors import StoreError
from agentsd.store.database import Database, Reader
from agentsd.store.peers import Job
from agentsd.store.requests import Query


class ReadingThread:
    """`send_back` takes a job that found the file closed. `on_fatal` says that the file has to be reopened."""

    def __init__(self, send_back: Callable[[Job], None], on_fatal: Callable[[], None]) -> None:
        self._send_back = send_back
        self._on_fatal = on_fatal
        self._reader: Reader | None = None
        self._busy = threading.Lock()
        self._submitted = self._answered = 0
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._read_until_stopped, name="agentsd-reader", daemon=True)
        self._thread.start()

    @property
    def idle(self) -> bool:
        """Only the thread that submits jobs can rely on the answer."""
        return self._answered == self._submitted

    def connect(self, db: Database) -> None:
        self._reader = self._reader or db.reader()

    def disconnect(self) -> None:
        with self._busy:
            if self._reader:
                self._reader.close()
            self._reader = None

    def submit(self, job: Job) -> None:
        self._submitted += 1
        self._jobs.put(job)

    def stop(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    def _read_until_stopped(self) -> None:
        while job := self._jobs.get():
            assert isinstance(job.request, Query)
            result = None
            error: Exception | None = None
            try:
                with self._busy:
                    if self._reader is None:
                        self._send_back(job)
                        continue
                    result = job.request.run(self._reader)
            except duckdb.Error as refused:
                if isinstance(refused, (duckdb.FatalException, duckdb.InternalException)):
                    self._on_fatal()
                error = StoreError(f"a query of the store failed: {refused}")
            except Exception as raised:
                error = raised
            finally:
                self._answered += 1
            job.reply(result, error)
