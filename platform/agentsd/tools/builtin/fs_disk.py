"""Opens resolved paths beneath a root, one name at a time.

No link is followed, so one that appears after a path was checked leads nowhere.
"""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

MAX_FILE = 10 * 2**20

_FOLDER = os.O_RDONLY | os.O_DIRECTORY


@contextmanager
def folder(root: Path, path: str, *, create: bool = False) -> Iterator[int]:
    """A descriptor of the folder. With `create`, missing folders are made and synced to disk."""
    if create and not root.exists():
        with folder(root.parent, root.name, create=True):
            pass
    descriptor = os.open(root, _FOLDER)
    try:
        for name in (it for it in path.split("/") if it not in ("", ".")):
            if create:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=descriptor)
                    os.fsync(descriptor)
            outer, descriptor = descriptor, os.open(name, _FOLDER | os.O_NOFOLLOW, dir_fd=descriptor)
            os.close(outer)
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def parent(root: Path, path: str, *, create: bool = False) -> Iterator[tuple[int, str]]:
    """A descriptor of the folder that holds the path, and the path's name in it."""
    head, _, name = path.rpartition("/")
    with folder(root, head, create=create) as descriptor:
        yield descriptor, name


def status(root: Path, path: str) -> os.stat_result | None:
    """What is at the path, or None if nothing is."""
    try:
        with parent(root, path) as (descriptor, name):
            return os.stat(name, dir_fd=descriptor, follow_symlinks=False)
    except (FileNotFoundError, NotADirectoryError):
        return None


def require_file(mode: int) -> None:
    if not stat.S_ISREG(mode):
        raise OSError(errno.EINVAL, "it is a folder" if stat.S_ISDIR(mode) else "it is not a regular file")


@contextmanager
def reading(root: Path, path: str) -> Iterator[BinaryIO]:
    """A regular file, open for reading. A FIFO or a device is refused without waiting for it."""
    with parent(root, path) as (holder, name):
        descriptor = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOCTTY, dir_fd=holder)
    try:
        require_file(os.fstat(descriptor).st_mode)
        with open(descriptor, "rb", closefd=False) as file:
            yield file
    finally:
        os.close(descriptor)


def replace(holder: int, name: str, data: bytes) -> None:
    """Put a file in a folder, whole or not at all. One that it replaces passes on its permissions."""
    try:
        mode = os.stat(name, dir_fd=holder, follow_symlinks=False).st_mode
        require_file(mode)
    except FileNotFoundError:
        mode = None
    with replacing(holder, name, mode) as file:
        file.write(data)


@contextmanager
def replacing(holder: int, name: str, mode: int | None) -> Iterator[BinaryIO]:
    """A draft, which takes the name once it is whole and on disk."""
    draft = f".agentsd-{os.urandom(8).hex()}.tmp"
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=holder), "wb") as file:
            if mode is not None:
                os.fchmod(file.fileno(), mode & 0o777)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, name, src_dir_fd=holder, dst_dir_fd=holder)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft, dir_fd=holder)
        raise
    os.fsync(holder)
