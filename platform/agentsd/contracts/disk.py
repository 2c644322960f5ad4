"""Writing a small file whole, and telling that one has changed."""

import os
import tempfile
from pathlib import Path
from typing import TypeAlias

Stamp: TypeAlias = tuple[int, int, int]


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


def stamp(status: os.stat_result) -> Stamp:
    """It differs after any save, even one that puts the old time of modification back."""
    return status.st_ino, status.st_size, status.st_ctime_ns


def stamp_of(path: Path) -> Stamp | None:
    try:
        return stamp(path.stat())
    except OSError:
        return None
