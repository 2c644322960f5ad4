"""A worker's copy of one place, and what it knows of how each entry stands to the server's. Every function blocks."""

import fcntl
import os
import stat
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentsd.contracts.errors import ToolError
from agentsd.engines.mirror.parcels import Parcel
from agentsd.engines.mirror.protocol import Change, Entry, Listing, Receipt, entry_of, is_draft
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.sandbox.clearing import empty

Stamp = tuple[int, ...] | None
"""Tells whether an entry was changed here. The sandbox's hard links change a file's ctime, so that is no part of it."""

_FOLDER: Stamp = ()
_TICK = 50_000_000
"""Within so many nanoseconds, two writes may give a file the same time."""


class _Known(NamedTuple):
    version: str | None
    stamp: Stamp
    hollow: bool = False
    """It has the size and the time of the server's file but not the content, which no call has needed."""


_UNKNOWN = _Known(None, None)


class Copy:
    def __init__(self, top: Path) -> None:
        self.top = top
        self.original = top
        """Where the place is on the server."""
        self.withheld: set[str] = set()
        """An empty folder stands in for each of these, so that the folder that holds one cannot be deleted."""
        self.displaced: dict[Path, tuple[str, Stamp]] = {}
        """Links to the files that were replaced or removed while a call, which may have them open, was under way."""
        self.siding = top.with_name(f"{top.name}.displaced")
        self._known: dict[str, _Known] = {}

    def follow(self, listing: Listing, wanted: Callable[[str], float], in_use: Callable[[str], bool]) -> dict[str, int]:
        """Take on all but contents, and give the sizes of the files to fetch.

        `wanted` gives the size up to which a path's content is needed. A change made here stays if its path is
        `in_use`; any other was refused, or its call was cancelled.
        """
        self.top.mkdir(parents=True, exist_ok=True)
        self.original = Path(listing.top)
        present: dict[str, os.stat_result] = {}
        for folder in listing.folders:
            with suppress(FileNotFoundError, ToolError):
                present |= dict(walk(self.top, folder, lambda _: False))
        missing = {}
        for path in sorted(listing.entries.keys() | present.keys()):
            entry, known = listing.entries.get(path), self._known.get(path, _UNKNOWN)
            stamp = _stamp(present[path]) if path in present else self._stamp(path)
            if is_draft(path) or (stamp != known.stamp and in_use(path)):
                continue
            needed = entry is not None and entry.kind == "file" and 0 < entry.size <= wanted(path)
            if stamp == known.stamp and known.version == (entry and entry.version) and not (needed and known.hollow):
                continue
            if entry and needed:
                missing[path] = entry.size
            else:
                self._put(path, entry, None, in_use)
        for path, entry in listing.entries.items():
            if entry and entry.kind == "folder":
                with suppress(OSError), disk.folder(self.top, path) as descriptor:
                    os.utime(descriptor, ns=(entry.modified, entry.modified))
        return missing

    def fill(self, paths: Iterable[str], parcel: Parcel[None], in_use: Callable[[str], bool]) -> None:
        for path in paths:
            self._put(path, parcel.entries.get(path), parcel, in_use)

    def changes(self, paths: Collection[str] | None) -> tuple[dict[str, Change], dict[str, Stamp]]:
        """What was changed here, among these paths or anywhere."""
        if paths is None:
            present: dict[str, os.stat_result | None] = dict.fromkeys(self._known)
            present.update(walk(self.top, ".", lambda _: True))
        else:
            present = {path: self._status(path) for path in paths}
        changes, stamps = {}, {}
        for path, found in present.items():
            known = self._known.get(path, _UNKNOWN)
            if _stamp(found) != known.stamp and not is_draft(path):
                with suppress(FileNotFoundError):
                    found = found and self._aged(path, found)
                    entry = found and entry_of(self.top, path, found)
                    if entry is None or entry.kind != "other":  # as in the sandbox, a pipe or a socket is not kept
                        changes[path], stamps[path] = Change(known.version, entry), _stamp(found)
        return changes, stamps

    def confirm(self, receipt: Receipt, stamps: dict[str, Stamp]) -> None:
        for path, version in receipt.versions.items():
            if version is None:
                self._known.pop(path, None)
            else:
                self._known[path] = _Known(version, stamps[path])

    def written_in_vain(self) -> list[str]:
        """The paths whose displaced files have been written since this was last asked."""
        before = self.displaced
        self.displaced = {link: (path, _stamp(link.lstat())) for link, (path, _) in before.items()}
        return [path for link, (path, stamp) in before.items() if self.displaced[link][1] != stamp]

    def drop_displaced(self) -> None:
        while self.displaced:
            self.displaced.popitem()[0].unlink()

    def _displace(self, path: str, stamp: Stamp) -> None:
        link = self.siding / str(len(self.displaced))
        self.siding.mkdir(exist_ok=True)
        with suppress(OSError), disk.parent(self.top, path) as (holder, name):  # not every file system has hard links
            os.link(name, link, src_dir_fd=holder, follow_symlinks=False)
            self.displaced[link] = path, stamp

    def _aged(self, path: str, found: os.stat_result) -> os.stat_result:
        """Set a new file's time back a nanosecond, so that the next write is sure to change it."""
        if not stat.S_ISREG(found.st_mode) or abs(time.time_ns() - found.st_mtime_ns) > _TICK:
            return found
        with disk.parent(self.top, path) as (holder, name):
            os.utime(name, ns=(found.st_atime_ns, found.st_mtime_ns - 1), dir_fd=holder, follow_symlinks=False)
            return os.stat(name, dir_fd=holder, follow_symlinks=False)

    def _put(self, path: str, entry: Entry | None, parcel: Parcel[None] | None, in_use: Callable[[str], bool]) -> None:
        draft = self.top.with_name(f"{self.top.name}.draft")
        is_folder = entry is not None and entry.kind in ("folder", "withheld")
        if entry and not is_folder:
            _write(draft, entry, parcel.content(path) if parcel else ())
        # A call under way may have removed the folder, and then its own change stands.
        with suppress(FileNotFoundError, NotADirectoryError), disk.parent(self.top, path) as (holder, name):
            fcntl.flock(holder, fcntl.LOCK_EX)
            if (stamp := self._stamp(path)) != self._known.get(path, _UNKNOWN).stamp and in_use(path):
                return
            if stamp == _FOLDER and not (entry and entry.kind == "folder"):
                if not self._clear(path, in_use):
                    self._known.pop(path, None)
                    return
                os.rmdir(name, dir_fd=holder)
            elif stamp:
                if in_use(path):
                    self._displace(path, stamp)
                if entry is None or is_folder:
                    os.unlink(name, dir_fd=holder)
            if entry and is_folder:
                with suppress(FileExistsError):
                    os.mkdir(name, entry.mode | 0o700, dir_fd=holder)
                self._known[path] = _Known(entry.version, _FOLDER)
            elif entry:
                stamp = _stamp(draft.lstat())
                os.replace(draft, name, dst_dir_fd=holder)
                self._known[path] = _Known(entry.version, stamp, parcel is None)
        if entry is None:
            self._known.pop(path, None)
        (self.withheld.add if entry and entry.kind == "withheld" else self.withheld.discard)(path)

    def _clear(self, folder: str, in_use: Callable[[str], bool]) -> bool:
        """False if a call under way has changes in it. Those stay, and the folders count as that call's own."""
        inside = {inner: _stamp(found) for inner, found in walk(self.top, folder, lambda _: True)}
        spared = {it for it, stamp in inside.items() if stamp != self._known.get(it, _UNKNOWN).stamp and in_use(it)}
        for inner in inside.keys() - spared:
            if inside[inner] and in_use(inner):
                self._displace(inner, inside[inner])
            if spared and (inside[inner] or inner in self.withheld):
                with suppress(OSError), disk.parent(self.top, inner) as (holder, name):
                    (os.unlink if inside[inner] else os.rmdir)(name, dir_fd=holder)
            self._known.pop(inner, None)
            self.withheld.discard(inner)
        if not spared:
            empty(self.top / folder)
        return not spared

    def _stamp(self, path: str) -> Stamp:
        return _stamp(self._status(path))

    def _status(self, path: str) -> os.stat_result | None:
        try:
            return disk.status(self.top, path)
        except OSError:  # a link on the way, or a name that is too long
            return None


def _write(draft: Path, entry: Entry, content: Iterable[bytes]) -> None:
    """Nothing is synced, since the server has it all."""
    draft.unlink(missing_ok=True)
    if entry.kind == "link":
        draft.symlink_to(entry.target)
    elif entry.kind == "other":
        os.mkfifo(draft)
    else:
        with draft.open("xb") as file:
            file.writelines(content)
            file.truncate(entry.size)
        draft.chmod(entry.mode)
    os.utime(draft, ns=(entry.modified, entry.modified), follow_symlinks=False)


def _stamp(found: os.stat_result | None) -> Stamp:
    if found is None:
        return None
    return _FOLDER if stat.S_ISDIR(found.st_mode) else (found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns)
