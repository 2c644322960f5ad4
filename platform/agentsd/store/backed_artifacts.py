"""The artifacts in a backup: a zip archive that follows the store, where DuckDB does not look."""

import os
import re
import zipfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from agentsd.contracts.disk import sync
from agentsd.contracts.errors import StoreError
from agentsd.store.folder import StateFolder

_PLACE = re.compile(r"\w+/[\w-][\w.-]*")
"""A run and an artifact's name. A file that is still being written starts with a dot."""
_HEADERS, _BLOCK = 3 * 4096, 2**18
"""DuckDB's file is its headers and whole blocks. One of any other length has lost a part of its archive."""


def pack(artifacts: Path, backup: Path) -> None:
    """The archive's comment is the length of the store before it. Retention may remove a file meanwhile."""
    with backup.open("r+b") as file:
        length = file.seek(0, os.SEEK_END)
        with zipfile.ZipFile(file, "w", strict_timestamps=False) as archive:
            archive.comment = b"agentsd %d" % length
            for path in artifacts.glob("*/*"):
                if _PLACE.fullmatch(place := path.relative_to(artifacts).as_posix()):
                    with suppress(FileNotFoundError):
                        archive.write(path, place)


def unpack(backup: Path, draft: StateFolder) -> None:
    """Cut the archive off the draft's copy, and extract it. A store that a restore replaced has none."""
    try:
        with zipfile.ZipFile(backup) as archive:
            os.truncate(draft.database, int(archive.comment.removeprefix(b"agentsd ")))
            for place in filter(_PLACE.fullmatch, archive.namelist()):
                sync(Path(archive.extract(place, draft.artifacts)))
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        if backup.stat().st_size % _BLOCK != _HEADERS or draft.artifacts.exists():
            raise StoreError(f"it is damaged, or is not a backup: {error}") from None


def take(draft: StateFolder, folder: StateFolder, runs: Collection[str]) -> None:
    """Move those of these runs to the state folder."""
    for made in draft.artifacts.glob("*"):
        if made.name in runs:
            (kept := folder.artifacts / made.name).mkdir(parents=True, exist_ok=True)
            for path in list(made.iterdir()):
                path.replace(kept / path.name)
            sync(kept)
