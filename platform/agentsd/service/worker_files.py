"""The server's workspaces and artifacts, as workers may see and change them. Every function blocks."""

import errno
import fcntl
import os
import posixpath
import stat
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import zip_longest
from pathlib import PurePosixPath

from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.engines.mirror.parcels import PIECE, Parcel, pack
from agentsd.engines.mirror.protocol import (
    FOLDER,
    OVERTAKEN,
    Change,
    Entry,
    Listing,
    Push,
    Receipt,
    Refusal,
    entry_of,
    is_draft,
)
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.sandbox.links import check_link

_MAX_LINKS = 40
_WITHHELD = Entry("withheld", "withheld")


def fetch(workspace: Workspace, paths: list[str]) -> Iterator[bytes]:
    return pack(None, workspace.root, (it for it in paths if _is_plain(it) and not workspace.hides(it)))


class Survey:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._top = workspace, workspace.root
        self._entries: dict[str, Entry | None] = {}
        self._folders: list[str] = []

    def listing(self, paths: list[str], depth: int) -> Listing:
        for path in () if self._workspace.hides(".") else paths:
            if (end := self._route(path)) and depth and (end == "." or _is_folder(self._entries[end])):
                with suppress(FileNotFoundError):
                    self._descend(end, depth)
        return Listing(str(self._top), self._entries, self._folders)

    def _route(self, path: str) -> str | None:
        """Note each step that `realpath` would take, and give the last. None if they lead out of reach."""
        here: list[str] = []
        ahead, links = path.split("/")[::-1], 0
        if path.startswith("/") or "\0" in path:
            return None
        while ahead:
            if (name := ahead.pop()) == "..":
                if not here:
                    return None
                here.pop()
            elif name not in ("", "."):
                entry = self._look("/".join([*here, name]))
                if entry and entry.kind == "link":
                    if (links := links + 1) > _MAX_LINKS or entry.target.startswith("/"):
                        return None
                    ahead += entry.target.split("/")[::-1]
                else:
                    here.append(name)
        return "/".join(here) or "."

    def _look(self, path: str) -> Entry | None:
        if path not in self._entries:
            self._entries[path] = None
            if "/" not in path or _is_folder(self._entries[posixpath.dirname(path)]):
                with suppress(OSError, ValueError):
                    self._note(path, disk.status(self._top, path))
        return self._entries[path]

    def _descend(self, start: str, depth: int) -> None:
        deepest = depth + len(PurePosixPath(start).parts) - 1
        self._folders.append(start)

        def enters(inner: str) -> bool:
            if entered := inner.count("/") < deepest and _is_folder(self._entries.get(inner)):
                self._folders.append(inner)
            return entered

        for inner, found in walk(self._top, start, enters):
            with suppress(FileNotFoundError):
                self._note(inner, None if is_draft(inner) else found)
                if stat.S_ISLNK(found.st_mode):  # a tool asks where it leads
                    self._route(inner)

    def _note(self, path: str, found: os.stat_result | None) -> None:
        if found is None:
            return
        readable = stat.S_ISLNK(found.st_mode) or os.access(self._top / path, os.R_OK)
        self._entries[path] = (
            entry_of(self._top, path, found) if readable and not self._workspace.hides(path) else _WITHHELD
        )


class _Overtaken(Exception):
    pass


class Delivery:
    """Makes a worker's changes, each only if its entry is still as that worker knew it."""

    def __init__(self, workspace: Workspace, parcel: Parcel[Push], alive: Callable[[], bool], *, again: bool) -> None:
        """With `again`, a file that already has the new content is taken to be this worker's own doing."""
        self._workspace, self._top = workspace, workspace.root
        self._parcel = parcel
        self._alive = alive
        self._again = again
        self._receipt = Receipt({}, {})

    def make(self, changes: dict[str, Change]) -> Receipt:
        if odd := next((path for path in changes if not _is_plain(path)), None):
            raise InvalidInput(f"{odd!r} is not a plain path in the workspace")
        gone = sorted((path for path, change in changes.items() if change.entry is None), reverse=True)
        turned = {path for path, it in changes.items() if it.entry and it.base and _turns(it.base, it.entry)}
        within = {path for path in changes if turned and not turned.isdisjoint(map(str, PurePosixPath(path).parents))}
        added = {path for path, change in changes.items() if change.entry and not change.base} - within
        replacing = [*(it for it in gone if it in within), *sorted(changes.keys() - added - set(gone))]
        # What a file held may now be only in another, so nothing is destroyed unless all the rest can be kept.
        for path in sorted(added):
            self._try(self._make, path, changes[path])
        for path in replacing:
            self._try(self._foresee, path, changes[path])
        for path in replacing:
            self._unless(bool(self._receipt.refused), path, changes[path])
        troubled = bool(self._receipt.refused)
        for path in (it for it in gone if it not in within):
            self._unless(troubled, path, changes[path])
        for path in changes.keys() - self._receipt.refused.keys():
            self._receipt.versions.setdefault(path, None)
        return self._receipt

    def _unless(self, troubled: bool, path: str, change: Change) -> None:
        if troubled:
            self._receipt.refused.setdefault(path, Refusal("it stays, since another change was not kept"))
        else:
            self._try(self._make, path, change)

    def _try(self, step: Callable[[str, Change], None], path: str, change: Change) -> None:
        try:
            self._require_lease()
            if self._workspace.hides(path) or self._workspace.unchangeable(path):
                raise PermissionError(errno.EACCES, "it is protected")
            if change.entry and change.entry.kind == "link":
                check_link(self._workspace, path, change.entry.target)
            with suppress(*(() if change.entry else (FileNotFoundError, NotADirectoryError))):
                step(path, change)
        except _Overtaken:
            self._receipt.refused[path] = OVERTAKEN
        except OSError as error:
            self._receipt.refused[path] = Refusal(error.strerror or str(error))

    def _foresee(self, path: str, change: Change) -> None:
        self._as_known(path, change.base, self._parcel.entries.get(path, change.entry))

    def _make(self, path: str, change: Change) -> None:
        entry = change.entry
        if entry and entry.kind == "file" and (entry := self._parcel.entries.get(path)) is None:
            raise OSError(errno.EIO, "the worker could not read it")
        with disk.parent(self._top, path, create=entry is not None) as (holder, name):
            if entry and entry.kind == "file":
                with disk.replacing(holder, name, entry.mode) as draft:
                    draft.writelines(self._parcel.content(path))
                    draft.flush()
                    os.utime(draft.fileno(), ns=(entry.modified, entry.modified))
                    os.fsync(draft.fileno())  # so that nothing slow comes between the check and the change
                    self._make_way(holder, path, change.base, entry)
            else:
                self._make_way(holder, path, change.base, entry)
                with suppress(FileExistsError):
                    if entry and entry.kind == "link":
                        os.symlink(entry.target, name, dir_fd=holder)
                    elif entry:
                        os.mkdir(name, entry.mode & 0o777 | 0o700, dir_fd=holder)
                os.fsync(holder)
            if made := self._present(path):
                self._receipt.versions[path] = made.version

    def _make_way(self, holder: int, path: str, base: str | None, new: Entry | None) -> None:
        """The folder stays locked, against the server's own tools too, until it is closed."""
        fcntl.flock(holder, fcntl.LOCK_EX)
        self._require_lease()
        old = self._as_known(path, base, new)
        if old and not (new and new.kind == old.kind != "link"):
            (os.rmdir if old.kind == "folder" else os.unlink)(posixpath.basename(path), dir_fd=holder)

    def _as_known(self, path: str, base: str | None, new: Entry | None) -> Entry | None:
        old = self._present(path)
        if (old and old.version) != base and not self._is_done(path, base, old, new):
            raise _Overtaken
        return old

    def _is_done(self, path: str, base: str | None, old: Entry | None, new: Entry | None) -> bool:
        """Two edits that give the same text are still two, and the later must start again from the earlier's."""
        if old is None or new is None or old.kind != new.kind:
            return old == new
        if new.kind != "file":
            return old.target == new.target
        if old.size != new.size or not (self._again or base is None):
            return False
        with disk.reading(self._top, path) as file:
            pieces = zip_longest(iter(partial(file.read, PIECE), b""), self._parcel.content(path))
            return all(ours == theirs for ours, theirs in pieces)

    def _present(self, path: str) -> Entry | None:
        found = disk.status(self._top, path)
        return found and entry_of(self._top, path, found)

    def _require_lease(self) -> None:
        if not self._alive():
            raise Conflict("this worker's lease has ended")


def _is_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == "folder"


def _turns(base: str, entry: Entry) -> bool:
    """Whether a folder becomes something else, or something else a folder."""
    return (base == FOLDER) != _is_folder(entry)


def _is_plain(path: str) -> bool:
    return "\0" not in path and not {"", ".", ".."} & set(path.split("/"))
