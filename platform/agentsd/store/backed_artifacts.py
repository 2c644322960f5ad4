"""Artifacts within a backup, as rows of a table that only a backup has."""

import re
from contextlib import suppress
from functools import partial
from pathlib import Path

from agentsd.contracts.errors import StoreError
from agentsd.store.database import Reader
from agentsd.store.folder import sync

_PIECE = 8 * 2**20
_PLACE = re.compile(r"\w+/[\w-][\w.-]*")
"""A run and an artifact's name. A file that is still being written starts with a dot."""


def pack(db: Reader, artifacts: Path) -> None:
    """Add the files to the attached `snapshot`. Retention may remove one meanwhile."""
    db.rows("CREATE TABLE snapshot.artifact_files (place VARCHAR, piece INTEGER, content BLOB)")
    for path in artifacts.glob("*/*"):
        if _PLACE.fullmatch(place := path.relative_to(artifacts).as_posix()):
            with suppress(FileNotFoundError), path.open("rb") as file:
                for number, piece in enumerate([*iter(partial(file.read, _PIECE), b"")] or [b""]):
                    db.rows("INSERT INTO snapshot.artifact_files VALUES (?, ?, ?)", place, number, piece)


def unpack(db: Reader, artifacts: Path) -> None:
    """Write those of the store's runs that the folder lacks, and drop the table."""
    if ("artifact_files",) not in db.rows("SHOW TABLES"):
        return  # it is a store that a restore replaced, whose artifacts stayed in the folder
    wanted = """
        SELECT place, list(rowid ORDER BY piece) FROM artifact_files
        WHERE split_part(place, '/', 1) IN (SELECT id FROM runs) GROUP BY place
    """
    for place, pieces in db.rows(wanted):
        if not _PLACE.fullmatch(place):
            raise StoreError(f"the backup holds an artifact named {place!r}, which no run makes")
        if not (path := artifacts / place).exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with (draft := path.with_name(".restoring")).open("wb") as file:
                for row in pieces:
                    file.write(db.rows("SELECT content FROM artifact_files WHERE rowid = ?", row)[0][0])
            sync(draft)
            draft.replace(path)
            sync(path.parent)
    db.rows("DROP TABLE artifact_files")
