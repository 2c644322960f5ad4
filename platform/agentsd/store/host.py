"""Serves the store to other processes. It has threads of its own, so it answers whatever its process is doing."""

import queue
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import msgspec

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.store import wire
from agentsd.store.fingerprints import Fingerprints
from agentsd.store.folder import StateFolder
from agentsd.store.holder import Holder
from agentsd.store.peers import Job, Listener
from agentsd.store.requests import Listen, StepDown

_MAX_UNSENT = 10_000
_PARTING_TIME = 2.0


class Host:
    def __init__(
        self,
        folder: StateFolder,
        fingerprints: Fingerprints,
        deliver: Callable[[list[Row]], None],
        on_step_down: Callable[[], None],
        on_departure: Callable[[], None],
    ) -> None:
        self._folder = folder
        self._fingerprints = fingerprints
        self._on_step_down = on_step_down
        self._on_departure = on_departure
        self._listener = Listener(deliver)
        self._guests: dict[socket.socket, tuple[queue.SimpleQueue[wire.Told | None], threading.Thread]] = {}
        self._lock = threading.Lock()
        self._closed = False
        self._socket = socket.socket(socket.AF_UNIX)
        try:
            folder.socket.unlink(missing_ok=True)
            self._socket.bind(str(folder.socket))
            self._socket.listen(128)
            self._holder = Holder(folder)
        except BaseException:
            self._socket.close()
            raise
        self._holder.listeners = (self._listener,)
        self._acceptor = threading.Thread(target=self._accept, name="agentsd-host", daemon=True)
        self._acceptor.start()

    def submit(self, job: Job) -> None:
        """Take a job of this process. Unless it is relayed, its reply cannot be lost, and it needs no receipt."""
        self._take(job if job.resent or job.relayed else Job(job.request, job.reply), self._listener)

    def close(self) -> None:
        """Finish and answer all that was taken. A request with no answer was not begun, and goes to the next holder."""
        with self._lock:
            self._closed = True
        with suppress(OSError), socket.socket(socket.AF_UNIX) as knock:
            knock.connect(str(self._folder.socket))  # wakes the thread in `accept`
            self._acceptor.join()
        self._folder.socket.unlink(missing_ok=True)
        self._socket.close()
        self._holder.close()
        for connection, (outbox, sender) in self._guests.copy().items():
            outbox.put(None)
            sender.join(_PARTING_TIME)
            _hang_up(connection)

    def _take(self, job: Job, listener: Listener) -> None:
        if isinstance(job.request, Listen):
            listener.interest = job.request
            job.reply(None, None)
        elif isinstance(job.request, StepDown):
            self._on_step_down()
        else:
            self._holder.submit(job)

    def _accept(self) -> None:
        while not self._closed:
            try:
                connection, _ = self._socket.accept()
            except OSError:  # out of file descriptors, for now
                time.sleep(0.05)
            else:
                threading.Thread(target=self._serve, args=(connection,), name="agentsd-guest", daemon=True).start()

    def _serve(self, connection: socket.socket) -> None:
        outbox: queue.SimpleQueue[wire.Told | None] = queue.SimpleQueue()
        sender = threading.Thread(target=_send_all, args=(connection, outbox), daemon=True)
        dropped = threading.Event()

        def deliver(rows: list[Row]) -> None:
            if outbox.qsize() > _MAX_UNSENT:  # it is stopped or stuck; when it wakes it will connect and catch up
                with self._lock:
                    dropped.set()  # it will send its requests again, so no more of them are taken from here
                _hang_up(connection)
            outbox.put(wire.Told(rows=rows))

        def reply(number: int, result: Any, error: Exception | None) -> None:
            outbox.put(wire.write_reply(number, result, error))

        listener = Listener(deliver)
        with connection, self._fingerprints.following(lambda news: outbox.put(wire.Told(fingerprints=news))):
            with self._lock:
                if self._closed:
                    return
                self._guests[connection] = outbox, sender
                self._holder.listeners += (listener,)
                sender.start()
            for line in wire.receive(connection):
                asked = msgspec.json.decode(line, type=wire.Asked)
                try:
                    job = Job(wire.read_request(asked), partial(reply, asked.number), asked.receipt, asked.resent)
                except StoreError as error:
                    reply(asked.number, None, error)
                    continue
                with self._lock:
                    if not self._closed and not dropped.is_set():
                        self._take(job, listener)
            with self._lock:
                del self._guests[connection]
                self._holder.listeners = tuple(other for other in self._holder.listeners if other is not listener)
            outbox.put(None)
            sender.join()
        self._on_departure()


def _send_all(connection: socket.socket, outbox: "queue.SimpleQueue[wire.Told | None]") -> None:
    with suppress(OSError):
        while message := outbox.get():
            connection.sendall(wire.line(message))


def _hang_up(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
