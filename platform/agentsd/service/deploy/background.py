"""A server as a process of this machine: starting one in the background, finding it, and stopping it."""

import asyncio
import os
import socket
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import httpx2
import msgspec
import psutil
from msgspec import Struct

from agentsd.contracts.errors import AgentsdError, Conflict
from agentsd.contracts.servers import reachable
from agentsd.service.platform import GRACE
from agentsd.store.folder import StateFolder

STOP_SECONDS = int(2 * GRACE) + 5
"""How long a process gets to stop: the grace of its calls, and as much again to close its tools and the store."""

_START_SECONDS = 300
_LOG_BYTES = 10 << 20
_POLL = 0.02


class Address(Struct, frozen=True):
    pid: int
    url: str


class Background:
    def __init__(self, folder: StateFolder) -> None:
        self._folder = folder
        self._record = folder.path / "server.json"
        self.log = folder.path / "server.log"

    def announce(self, listener: socket.socket) -> None:
        """Tell other processes of this one, which must hold the server's lock."""
        host, port, *_ = listener.getsockname()
        url = httpx2.URL(scheme="http", host=reachable(host), port=port)
        with suppress(OSError):  # a full disk is no reason not to serve
            self._record.write_bytes(msgspec.json.encode(Address(os.getpid(), str(url))))

    async def start(self, command: Sequence[str]) -> Address:
        """Run a `serve` command in a session of its own, and return once it answers. Otherwise it is ended."""
        if self._folder.server_lock.held:
            where = f" at {found.url}" if (found := self._announcement()) else ""
            raise Conflict(f"a server is already running{where}; `platform down` stops it")
        self._folder.create()
        if self.log.exists() and self.log.stat().st_size > _LOG_BYTES:
            self.log.replace(f"{self.log}.1")
        with open(self.log, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as log:
            start = log.tell()
            child = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(_START_SECONDS):
                    if found := await self._serving(child):
                        return found
            how = f"within {_START_SECONDS} seconds" if child.poll() is None else f"(exit code {child.returncode})"
            said = self.log.read_bytes()[start:].decode(errors="replace").strip()
            raise AgentsdError(f"the server did not start {how}. From {self.log}:\n{said}")
        except BaseException:
            child.terminate()
            raise

    async def _serving(self, child: subprocess.Popen[bytes]) -> Address | None:
        async with httpx2.AsyncClient(trust_env=False, verify=False) as http:  # plain HTTP needs no certificates
            while child.poll() is None:
                if (found := self._announcement()) and found.pid == child.pid:
                    with suppress(httpx2.TransportError):
                        if (await http.get(f"{found.url}/readyz")).is_success:
                            return found
                await asyncio.sleep(_POLL)
        return None

    async def stop(self, *, force: bool = False) -> Address | None:
        """End the server, however it was started, and return once it is gone. None if there was none."""
        deadline = time.monotonic() + 2  # one that has just taken the lock is about to announce itself
        while not (found := self._find()):
            if not self._folder.server_lock.held:
                return None
            if time.monotonic() > deadline:
                raise Conflict(
                    f"a server is running on {self._folder.path}, but not as a `platform serve` of this user on this "
                    "machine; stop it where it was started"
                )
            await asyncio.sleep(_POLL)
        address, process = found
        deadline = time.monotonic() + STOP_SECONDS
        with suppress(psutil.NoSuchProcess):
            process.kill() if force else process.terminate()
            # A killed process shows as a zombie while its other threads, and so its locks, are still there.
            while process.is_running() and (process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1):
                if time.monotonic() > deadline:
                    raise AgentsdError(f"the server has not stopped in {STOP_SECONDS} seconds; add --force to kill it")
                await asyncio.sleep(_POLL)
        return address

    def _announcement(self) -> Address | None:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._record.read_bytes(), type=Address)
        return None

    def _find(self) -> tuple[Address, psutil.Process] | None:
        """An announcement outlives its server, and the number is used again. So it counts only if that process has
        the server's lock open. From then on psutil refuses to signal a successor."""
        lock = self._folder.path.resolve() / "server.lock"
        if self._folder.server_lock.held and (found := self._announcement()):
            with suppress(psutil.Error, ValueError):
                process = psutil.Process(found.pid)
                if any(Path(file.path) == lock for file in process.open_files()):
                    return found, process
        return None
