"""A worker's way to the store: a WebSocket to the server. It has threads of its own, so that a tool which blocks the
event loop does not make the worker look dead."""

import logging
import queue
import random
import socket
import threading
import time
from concurrent.futures import Future
from contextlib import suppress

import msgspec
from msgspec.structs import replace
from websockets.exceptions import InvalidStatus, WebSocketException
from websockets.sync.client import ClientConnection, connect

from agentsd.contracts.errors import StoreError
from agentsd.store import wire
from agentsd.store.fingerprints import Fingerprints
from agentsd.store.link import Link
from agentsd.store.workers import BEATS, GOODBYE, SIGN_OF_LIFE, Framing, Hello, Refusal, TakingRuns, Welcome

_log = logging.getLogger("agentsd.worker")

_PAUSE = 0.5
_PATIENCE = 10.0


class Dismissed(StoreError):
    """The server has given this worker's runs to others."""


class WorkerLink(Link):
    def __init__(self, url: str, token: str, hello: Hello, fingerprints: Fingerprints) -> None:
        super().__init__()
        self.clock = self._time_with_server
        self.welcomed: Future[Welcome] = Future()
        self.ended: Future[StoreError] = Future()
        self._url = url
        self._token = token
        self._hello = hello
        self._fingerprints = fingerprints
        self._taking = False
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._leave = threading.Event()
        self._outages: tuple[float, float | None] = 0.0, time.monotonic()
        """How long the past ones took, and when the present one began."""

    @property
    def served_elsewhere(self) -> bool:
        return True

    @property
    def forsaken(self) -> bool:
        return self._failure is not None

    def announce(self, taking: bool) -> None:
        """Tell this server, and any later one, whether the worker takes runs."""
        with self._lock:
            self._taking = taking
            self.submit(TakingRuns(taking), lambda *_: None)

    def absence(self) -> float:
        """For how long it has been without the server."""
        since = self._outages[1]
        return 0.0 if since is None else time.monotonic() - since

    def _time_with_server(self) -> float:
        """No run can go on without the server, so none runs out of time for lack of it."""
        lost, since = self._outages
        return (since or time.monotonic()) - lost

    def _hang_up(self) -> None:
        self._leave.set()
        self._outbox.put(None)

    def _live(self) -> None:
        super()._live()
        assert isinstance(self._failure, StoreError)
        with suppress(Exception):  # nobody may be waiting any more
            self.ended.set_result(self._failure)

    def _stay_linked(self) -> None:
        reported = False
        while not self._closing:
            try:
                with self._connect() as connection:
                    welcome = self._greet(connection)
                    if reported:
                        _log.info("the server answers")
                    reported = False
                    self._converse(connection, welcome)
            except (OSError, WebSocketException, msgspec.DecodeError) as error:
                if not reported and not self._closing:
                    _log.warning("the server does not answer (%s); runs wait until it does", str(error) or "timed out")
                reported = True
            self._leave.wait(_PAUSE * random.uniform(0.2, 1))

    def _connect(self) -> ClientConnection:
        try:
            return connect(
                self._url,
                additional_headers={"Authorization": f"Bearer {self._token}"},
                compression=None,
                proxy=None,
                ping_interval=None,
                close_timeout=1,
                max_size=None,
                legacy=True,
            )
        except InvalidStatus as refused:
            if refused.response.status_code in (401, 403):
                raise StoreError("the server refused PLATFORM_TOKEN; a worker needs the scope `admin`") from None
            raise

    def _greet(self, connection: ClientConnection) -> Welcome:
        connection.send(wire.line(self._hello))
        answer: Welcome | Refusal = msgspec.json.decode(connection.recv(_PATIENCE), type=Welcome | Refusal)
        if isinstance(answer, Refusal):
            raise (Dismissed if answer.dismissed else StoreError)(answer.reason)
        if self._hello.heard is None:
            self._hello = replace(self._hello, heard=answer.heard)
            with suppress(Exception):
                self.welcomed.set_result(answer)
        return answer

    def _converse(self, connection: ClientConnection, welcome: Welcome) -> None:
        with self._lock:
            outbox = self._outbox = queue.SimpleQueue()
            if self._closing:
                outbox.put(None)
            self._attach_far(outbox.put)
            self.announce(self._taking)
        framing = Framing(self._fingerprints)
        sender = threading.Thread(target=self._send_all, args=(connection, framing, outbox, welcome.takeover / BEATS))
        sender.start()
        lost, since = self._outages
        self._outages = lost + time.monotonic() - (since or 0), None
        try:
            patience = max(welcome.takeover, _PATIENCE)
            while True:
                for told in map(wire.read_told, framing.completed_by(connection.recv(patience, decode=False))):
                    self._hear(told)
                    if told.rows:
                        self._hello = replace(self._hello, heard=told.rows[-1][0])
        except TimeoutError:
            connection.socket.shutdown(socket.SHUT_RDWR)  # closing would wait behind a send that is stuck
            raise
        finally:
            self._outages = self._outages[0], time.monotonic()
            self._detach()
            outbox.put(None)
            sender.join(_PATIENCE)

    def _send_all(
        self, connection: ClientConnection, framing: Framing, outbox: "queue.SimpleQueue[bytes | None]", beat: float
    ) -> None:
        """Whatever has queued up goes as one batch."""
        with suppress(OSError, WebSocketException):
            while True:
                try:
                    batch = [outbox.get(timeout=beat)]
                except queue.Empty:
                    batch = [SIGN_OF_LIFE]
                while not outbox.empty():
                    batch.append(outbox.get())
                for frame in framing.frames(list(filter(None, batch))):
                    connection.send(frame)
                if None in batch:
                    return connection.close(GOODBYE if self._closing else 1001)
        return None
