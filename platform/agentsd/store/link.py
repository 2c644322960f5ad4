"""A process's way to the store, whoever holds it.

DuckDB lets one process open a file. The first to come holds it and serves the others. When it leaves, dies or gives
way to a server, the rest choose again and send their unanswered requests anew, so no caller notices.
"""

import itertools
import secrets
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from agentsd.contracts.errors import InvalidInput, StoreError
from agentsd.contracts.events import Row
from agentsd.store import wire
from agentsd.store.folder import StateFolder
from agentsd.store.peers import Job, Reply
from agentsd.store.requests import Listen, Request, StepDown

_RETRY_PAUSE = 0.005
_PATIENCE = 60.0


class Link:
    """`deliver` gets events as they are committed. `resync` says that some may have been missed, or that a process
    has left. Both are called on other threads, as is each reply."""

    def __init__(
        self, folder: StateFolder, server: bool, deliver: Callable[[list[Row]], None], resync: Callable[[], None]
    ) -> None:
        self._folder = folder
        self._server = server
        self._deliver = deliver
        self._resync = resync
        self._name = secrets.token_hex(8)
        self._numbers = itertools.count()
        self._lock = threading.RLock()
        self._unanswered: dict[int, Job] = {}
        self._interest = Listen(frozenset(), everything=False)
        self._send: Callable[[int, Job], None] | None = None
        self._connection: socket.socket | None = None
        self._leave = threading.Event()
        self._closing = False
        self.holding = False
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._stay_linked, name="agentsd-link", daemon=True)
        self._thread.start()

    def submit(self, request: Request[Any], reply: Reply) -> None:
        with self._lock:
            if self._failure:
                return reply(None, self._failure)
            if isinstance(request, Listen):
                self._interest = request
            number = next(self._numbers)
            job = Job(request, partial(self._answer, number, reply), f"{self._name}.{number}")
            self._unanswered[number] = job._replace(resent=True) if self._send and self._connection else job
            if self._send:
                self._send(number, job)
        return None

    def close(self) -> None:
        with self._lock:
            self._closing = True
            self._leave.set()
            if self._connection:
                with suppress(OSError):
                    self._connection.shutdown(socket.SHUT_RDWR)
        self._thread.join()

    def _answer(self, number: int, reply: Reply, result: Any, error: Exception | None) -> None:
        self._unanswered.pop(number, None)
        reply(result, error)

    def _stay_linked(self) -> None:
        failure = StoreError("the store is closed")
        try:
            since = time.monotonic()
            while not self._closing:
                if self._hold() or self._visit():
                    since = time.monotonic()
                elif time.monotonic() - since > _PATIENCE:
                    raise StoreError(
                        f"another process has the store in {self._folder.path} and does not answer; is it suspended?"
                    )
                else:
                    time.sleep(_RETRY_PAUSE)
        except StoreError as error:
            failure = error
        except Exception as error:
            failure = StoreError(f"the store in {self._folder.path} cannot be opened: {error}")
        with self._lock:
            self._failure = failure
            for job in list(self._unanswered.values()):
                job.reply(None, failure)

    def _hold(self) -> bool:
        """Hold the store until told to leave. False if another process has it, or a server is about to."""
        if (not self._server and self._folder.server_lock.held) or not self._folder.holder_lock.acquire():
            return False
        try:
            from agentsd.store.host import Host

            host = Host(self._folder, self._deliver, self._leave.set, self._resync)
            self.holding = True
            self._attach(lambda _, job: host.submit(job))
            self._leave.wait()
            self.holding = False
            with self._lock:
                self._send = None
                self._leave.clear()
            host.close()
        finally:
            self._folder.holder_lock.release()
        return True

    def _visit(self) -> bool:
        """Use the holder until it goes. A server only asks it to go. False if none is listening."""
        with socket.socket(socket.AF_UNIX) as connection:
            try:
                connection.connect(str(self._folder.socket))
            except (FileNotFoundError, ConnectionRefusedError, BlockingIOError):
                return False
            with self._lock:
                if self._closing:
                    return True
                self._connection = connection
            if not _greeted(connection):
                with self._lock:
                    self._connection = None
                return False
            # Sending may block until the holder's replies are read, so reading starts first.
            reader = threading.Thread(target=self._read, args=(connection,), name="agentsd-visit", daemon=True)
            reader.start()
            if self._server:
                _ask(connection, -1, Job(StepDown(), lambda *_: None))
            else:
                self._attach(partial(_ask, connection))
            reader.join()
            with self._lock:
                self._send = self._connection = None
        return True

    def _read(self, connection: socket.socket) -> None:
        for line in wire.receive(connection):
            told = msgspec.json.decode(line, type=wire.Told)
            if told.number is None:
                if told.rows:
                    self._deliver(told.rows)
            elif job := self._unanswered.get(told.number):
                job.reply(*_outcome(job, told))

    def _attach(self, send: Callable[[int, Job], None]) -> None:
        with self._lock:
            self._send = send
            for number, job in sorted(self._unanswered.copy().items()):
                if self._connection:
                    self._unanswered[number] = job._replace(resent=True)
                send(number, job)
            self.submit(self._interest, lambda *_: self._resync())


def _greeted(connection: socket.socket) -> bool:
    """The system accepts a connection even for a holder that is suspended, as by Ctrl-Z."""
    connection.settimeout(_PATIENCE)
    try:
        return bool(connection.recv(1, socket.MSG_PEEK))
    except OSError:
        return False
    finally:
        connection.settimeout(None)


def _outcome(job: Job, told: wire.Told) -> tuple[Any, Exception | None]:
    if told.error:
        return None, wire.read_error(*told.error)
    try:
        return wire.read_result(job.request, told.result), None
    except msgspec.ValidationError as error:
        return None, wire.other_version(error)


def _ask(connection: socket.socket, number: int, job: Job) -> None:
    try:
        with suppress(OSError):  # the holder is gone, and the next one will be asked
            wire.send(connection, wire.write_request(number, job))
    except UnicodeEncodeError:
        job.reply(None, InvalidInput("the request holds text that is not valid Unicode"))
