"""The way to a store on this machine, whoever holds it.

DuckDB lets one process open a file. The first to come holds it and serves the others. When it leaves, dies or gives
way to a server, the rest choose again.
"""

import socket
import threading
import time
from contextlib import suppress
from functools import partial

from agentsd.contracts.errors import StoreError
from agentsd.store import wire
from agentsd.store.fingerprints import Fingerprints
from agentsd.store.folder import StateFolder
from agentsd.store.link import Link
from agentsd.store.peers import Job
from agentsd.store.requests import StepDown

_RETRY_PAUSE = 0.005
_PATIENCE = 60.0


class FolderLink(Link):
    def __init__(self, folder: StateFolder, server: bool, fingerprints: Fingerprints) -> None:
        super().__init__()
        self._folder = folder
        self._server = server
        self._fingerprints = fingerprints
        self._connection: socket.socket | None = None
        self._leave = threading.Event()
        self._holding = False

    @property
    def served_elsewhere(self) -> bool:
        return not self._server and not self._holding and self._folder.server_lock.held

    def _hang_up(self) -> None:
        self._leave.set()
        if self._connection:
            with suppress(OSError):
                self._connection.shutdown(socket.SHUT_RDWR)

    def _stay_linked(self) -> None:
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
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(f"the store in {self._folder.path} cannot be opened: {error}") from None

    def _hold(self) -> bool:
        """Hold the store until told to leave. False if another process has it, or a server is about to."""
        if (not self._server and self._folder.server_lock.held) or not self._folder.holder_lock.acquire():
            return False
        try:
            from agentsd.store.host import Host

            host = Host(self._folder, self._fingerprints, self._deliver, self._leave.set, partial(self._deliver, None))
            self._holding = True
            self._attach(lambda _, job: host.submit(job), far=False)
            self._leave.wait()
            self._holding = False
            with self._lock:
                self._detach()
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
                _write(connection, wire.line(wire.write_request(-1, Job(StepDown(), lambda *_: None))))
            else:
                self._attach_far(partial(_write, connection))
            reader.join()
            with self._lock:
                self._detach()
                self._connection = None
        return True

    def _read(self, connection: socket.socket) -> None:
        for told in map(wire.read_told, wire.receive(connection)):
            if told.fingerprints:
                self._fingerprints.learn(told.fingerprints)
            self._hear(told)


def _greeted(connection: socket.socket) -> bool:
    """The system accepts a connection even for a holder that is suspended, as by Ctrl-Z."""
    connection.settimeout(_PATIENCE)
    try:
        return bool(connection.recv(1, socket.MSG_PEEK))
    except OSError:
        return False
    finally:
        connection.settimeout(None)


def _write(connection: socket.socket, line: bytes) -> None:
    with suppress(OSError):  # the holder is gone, and the next one will be asked
        connection.sendall(line)
