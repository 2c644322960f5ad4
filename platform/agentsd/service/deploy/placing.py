"""Keeps generated files up to date in a folder where others write too."""

import hashlib
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import msgspec

from agentsd.contracts.disk import write_whole
from agentsd.contracts.errors import Conflict

RECORD = ".bundle.json"
"""The hash of each file as it was last generated, by which an edit is told from an older version."""

Outcome: TypeAlias = Literal["written", "unchanged", "kept", "replaced", "removed"]
"""`kept` and `replaced` are for files that were edited. What is replaced is saved as `NAME~`."""


class File(NamedTuple):
    content: bytes
    executable: bool = False

    @classmethod
    def read(cls, path: Path) -> "File":
        return cls(path.read_bytes(), bool(path.stat().st_mode & 0o100))


def place(files: Mapping[str, File], folder: Path, *, force: bool, record: Path | None = None) -> dict[str, Outcome]:
    """An edit stays until the generated file changes too. Then, without `force`, nothing at all is written."""
    record = record or folder / RECORD
    before, after = _recorded(record), {name: _digest(file.content) for name, file in files.items()}
    outcomes: dict[str, Outcome] = {}
    for name in sorted(before.keys() | after.keys()):
        present = _digest((folder / name).read_bytes()) if (folder / name).is_file() else None
        if present == after.get(name):
            outcomes |= {name: "unchanged"} if present else {}
        elif present in (None, before.get(name)):
            outcomes[name] = "written" if name in after else "removed"
        else:
            outcomes[name] = "kept" if before.get(name) == after.get(name) else "replaced"
    if not force and (edited := [str(folder / name) for name, it in outcomes.items() if it == "replaced"]):
        raise Conflict(
            f"nothing was written, since it would overwrite your own text in {', '.join(edited)}; add --force to "
            "replace that and keep a copy as NAME~, or choose another --out"
        )
    for name, outcome in outcomes.items():  # first, since a file may give way to a folder, or the reverse
        if outcome == "replaced":
            _set_aside(folder / name)
        elif outcome == "removed":
            (folder / name).unlink()
            with suppress(OSError):
                os.removedirs((folder / name).parent)
    for name, file in files.items():
        if outcomes[name] in ("written", "replaced"):
            _write(folder / name, file.content)
        if outcomes[name] != "kept":
            (folder / name).chmod(0o755 if file.executable else 0o644)
    if before != after:
        _write(record, msgspec.json.format(msgspec.json.encode(after, order="sorted")) + b"\n")
    return outcomes


def _set_aside(path: Path) -> None:
    """An edit that was saved earlier moves on to `NAME~~`, and so on."""
    saved = path.with_name(f"{path.name}~")
    if saved.exists():
        _set_aside(saved)
    path.replace(saved)


def _recorded(record: Path) -> dict[str, str]:
    """Without a record that can be read, each file that differs counts as edited."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        names = msgspec.json.decode(record.read_bytes(), type=dict[str, str])
        return {name: it for name, it in names.items() if not {"", ".."}.intersection(name.split("/"))}
    return {}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _write(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_whole(path, content, 0o644)
