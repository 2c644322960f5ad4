"""The state folder, and the file locks by which processes that share it know of each other."""

import fcntl
import hashlib
import os
import secrets
import shutil
import tempfile
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from agentsd.contracts.disk import create_once, sync
from agentsd.contracts.errors import Conflict, StoreError

WORKER = "worker-"
"""How the name of an owner on another machine begins."""

_MAX_SOCKET_PATH = 100
_SCRATCH = "scratch-"
_ABANDONED_AFTER = 86400


class FileLock:
    """Held until it is released or its process dies, however that happens."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None

    def acquire(self) -> bool:
        self._descriptor = _locked(self._path, fcntl.LOCK_EX, os.O_CREAT)
        return self._descriptor is not None

    def release(self) -> None:
        if self._descriptor is not None:
            fcntl.flock(self._descriptor, fcntl.LOCK_UN)  # a forked child may share the descriptor
            os.close(self._descriptor)
            self._descriptor = None

    @property
    def held(self) -> bool:
        """Whether any process holds it."""
        try:
            descriptor = _locked(self._path, fcntl.LOCK_SH, 0)
        except FileNotFoundError:
            return False
        if descriptor is not None:
            os.close(descriptor)
        return descriptor is None


def _locked(path: Path, mode: int, flags: int) -> int | None:
    descriptor = os.open(path, os.O_RDWR | flags, 0o600)
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "state.duckdb"
        self.artifacts = path / "artifacts"
        """Holds a folder for each top run whose tools made files."""
        self.forgotten = path / "forgotten"
        self.holder_lock = FileLock(path / "holder.lock")
        self.server_lock = FileLock(path / "server.lock")
        self.cluster_lock = FileLock(path / "cluster.lock")
        """Held by a server that leaves its runs to workers."""
        self._presence: FileLock | None = None

    @property
    def in_use(self) -> bool:
        """Whether there is a store, or one is being made."""
        return self.database.exists() or self.holder_lock.held

    def create(self) -> None:
        try:
            if not (self.path / "owners").is_dir():
                self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
                self.path.chmod(0o700)
                (self.path / ".gitignore").write_text("*\n")
                (self.path / "owners").mkdir(exist_ok=True)
        except OSError as error:
            raise StoreError(f"the state folder {self.path} cannot be made: {error.strerror}") from None

    def scratch(self) -> tempfile.TemporaryDirectory[str]:
        """A private folder on the store's file system."""
        self.create()
        return tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=self.path)

    def sweep(self) -> None:
        """Remove what killed processes left behind."""
        for path in (*self.path.glob(f"{_SCRATCH}*"), *self.path.glob("owners/*")):
            with suppress(OSError):
                if path.stat().st_mtime < time.time() - _ABANDONED_AFTER:
                    shutil.rmtree(path) if path.is_dir() else self.is_alive(path.name, only_looking=True)

    def become_server(self) -> None:
        self._hold(self.server_lock)

    def lead_cluster(self) -> None:
        self._hold(self.cluster_lock)

    def _hold(self, lock: FileLock) -> None:
        for _ in range(50):  # a process that only looks at the lock holds it for an instant
            if lock.acquire():
                return
            time.sleep(0.01)
        raise Conflict(f"a server is already running on {self.path}")

    @cached_property
    def socket(self) -> Path:
        """Where the holder listens. A socket's path has a small limit, so a deep folder's goes elsewhere."""
        inside = self.path / "store.sock"
        if len(os.fsencode(inside)) <= _MAX_SOCKET_PATH:
            return inside
        folder = Path(f"/tmp/agentsd-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
            raise StoreError(f"{folder} must be a private folder of this user")
        return folder / hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()[:24]

    @cached_property
    def owner(self) -> str:
        """This process's name as the owner of runs. It counts as alive from now until `leave`."""
        name = f"{os.getpid()}-{secrets.token_hex(4)}"
        self._presence = FileLock(self.path / "owners" / name)
        self._presence.acquire()
        return name

    def is_alive(self, owner: str | None, *, only_looking: bool = False) -> bool:
        """A worker lives until the server dismisses it. While no server runs, whoever acts on its death does that."""
        if owner is None:
            return False
        path = self.path / "owners" / owner
        if owner.startswith(WORKER):
            served = self.server_lock.held
            if not served and not only_looking:
                self.dismiss(owner)
            return served and path.exists()
        if FileLock(path).held:
            return True
        path.unlink(missing_ok=True)
        return False

    def workers(self) -> list[str]:
        return sorted(path.name for path in self.path.glob(f"owners/{WORKER}*"))

    def staff(self) -> list[str] | None:
        """The workers that take runs. None unless a server is running, and it is on Temporal."""
        if not self.cluster_lock.held:
            return None
        taking = []
        for worker in self.workers():
            with suppress(FileNotFoundError):
                if (self.path / "owners" / worker).stat().st_size:
                    taking.append(worker)
        return taking

    def mark(self, worker: str, *, taking: bool) -> None:
        """Its file's size tells. Setting that needs no free space, and brings back no worker that was dismissed."""
        with suppress(OSError):
            os.truncate(self.path / "owners" / worker, taking)

    def enrol(self, worker: str) -> None:
        (self.path / "owners" / worker).touch()

    def dismiss(self, worker: str) -> None:
        with suppress(FileNotFoundError):
            (self.path / "owners" / worker).unlink()
            sync(self.path / "owners")

    def leave(self) -> None:
        self.cluster_lock.release()
        self.server_lock.release()
        if self._presence:
            (self.path / "owners" / self.owner).unlink(missing_ok=True)
            self._presence.release()

    def token(self) -> str:
        """The API token."""
        return self._random("token")

    def project_id(self) -> str:
        """What ties a saved plan to this state."""
        return self._random("id")

    def _random(self, name: str) -> str:
        """A random text, made on first use."""
        path = self.path / name
        if not path.exists():
            self.create()
            create_once(path, f"{secrets.token_hex(24)}\n".encode())
        return path.read_text().strip()
