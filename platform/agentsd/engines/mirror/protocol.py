"""What a worker and the server say to each other about files. Paths are relative to the top of their place."""

import os
import re
import stat
from pathlib import Path
from typing import Literal, NamedTuple

PATH = "/api/v1/workers/{worker}/files/{verb}"
WHOLE = 10**6
"""As a depth, all that lies below."""
FOLDER = "folder"
"""The version of every folder."""

_DRAFT = re.compile(r"(^|/)\.agentsd-[0-9a-f]{16}\.tmp$")


class Place(NamedTuple):
    """An agent's workspace or, with no agent, the artifacts of a run. The server works out where that is."""

    revision: int
    agent: str | None
    run: str | None
    user: str | None = None


class Entry(NamedTuple):
    kind: Literal["file", "folder", "link", "other", "withheld"]
    version: str
    """It changes whenever the server's entry does."""
    mode: int = 0
    size: int = 0
    modified: int = 0
    target: str = ""


class Look(NamedTuple):
    place: Place
    paths: list[str]
    """As a tool was given them, with their links and `..`."""
    depth: int


class Listing(NamedTuple):
    top: str
    """Where the place is on the server."""
    entries: dict[str, Entry | None]
    """Each step on the way to the paths, and what lies below them. None stands for nothing."""
    folders: list[str]
    """Those that hold nothing but what is in `entries`."""


class Fetch(NamedTuple):
    place: Place
    paths: list[str]


class Change(NamedTuple):
    base: str | None
    """The version that the worker started from."""
    entry: Entry | None


class Push(NamedTuple):
    place: Place
    changes: dict[str, Change]


class Refusal(NamedTuple):
    reason: str
    overtaken: bool = False
    """Whether another's change came first."""


OVERTAKEN = Refusal("something else wrote it meanwhile", overtaken=True)


class Receipt(NamedTuple):
    versions: dict[str, str | None]
    refused: dict[str, Refusal]


def entry_of(top: Path, path: str, found: os.stat_result) -> Entry:
    mode = found.st_mode & 0o777
    if stat.S_ISDIR(found.st_mode):
        return Entry("folder", FOLDER, mode, modified=found.st_mtime_ns)
    if stat.S_ISLNK(found.st_mode):
        target = _portable_target(top, top / path)
        return Entry("link", f"to {target}", modified=found.st_mtime_ns, target=target)
    version = f"{found.st_ino} {found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"
    return Entry("file" if stat.S_ISREG(found.st_mode) else "other", version, mode, found.st_size, found.st_mtime_ns)


def is_draft(path: str) -> bool:
    """Whether it is a file that `fs_disk.replacing` is still writing."""
    return bool(_DRAFT.search(path))


def _portable_target(top: Path, link: Path) -> str:
    """A link that reaches into the place by way of the place's own path would lead astray on another machine."""
    text = os.readlink(link)  # noqa: PTH115 (pathlib would tidy the text)
    if os.path.normpath(link.parent.relative_to(top) / text).startswith(("/", "../")):
        target = link.parent / text
        target = Path(os.path.normpath(Path(os.path.realpath(target.parent), target.name)))
        if target.is_relative_to(top):
            return os.path.relpath(target, link.parent)
    return text
