"""Writing a small file whole, and telling that one has changed."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int, int]


def write_whole(path: Path, content: bytes, mode: int) -> None:
    """Readers see the old file or the new one. It does not wait for the disk."""
    descriptor, name = tempfile.mkstemp(prefix=".draft-", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
        Path(name).chmod(mode)
        Path(name).replace(path)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise


def create_once(path: Path, content: bytes) -> None:
    """A private file, whole and on disk, unless there is one. Of two processes that make it at once, one wins."""
    with tempfile.NamedTemporaryFile(dir=path.parent) as draft, suppress(FileExistsError):
        draft.write(content)
        draft.flush()
        os.fsync(draft.fileno())
        os.link(draft.name, path)
    sync(path.parent)


def sync(path: Path) -> None:
    """Wait until a file, or the names in a folder, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def stamp(status: os.stat_result) -> Stamp:
    """It differs after any save, even one that puts the old time of modification back."""
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def stamp_of(path: Path) -> Stamp | None:
    try:
        return stamp(path.stat())
    except OSError:
        return None
