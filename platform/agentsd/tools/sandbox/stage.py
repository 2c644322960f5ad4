"""A stand-in for the workspace, which holds only what `fs.read` could read.

Mounts can hide a name that exists, but cannot keep one from being created. So a program never gets the workspace
itself, and `keeping` carries its changes over by the rules of `fs.write`. Every function blocks.
"""

import os
import shutil
import stat
from collections.abc import Collection
from contextlib import suppress
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import NamedTuple

from agentsd.contracts.errors import ToolError
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import Found, walk
from agentsd.tools.builtin.fs_paths import Workspace

MAX_COPIED = 2 * 2**30
_STAGED = (stat.S_IFREG, stat.S_IFDIR, stat.S_IFLNK)
"""A socket, a pipe or a device would lead to the host."""


class Staged(NamedTuple):
    original: os.stat_result
    stand_in: os.stat_result

    @property
    def is_linked(self) -> bool:
        return stat.S_ISREG(self.original.st_mode) and os.path.samestat(self.original, self.stand_in)


class Loans:
    """The files that are linked into the stages of this process, and so have more than one name for a while."""

    def __init__(self) -> None:
        self._counts: dict[tuple[int, int], int] = {}
        self._lock = Lock()

    def take(self, found: os.stat_result) -> bool:
        """False if the file has another name, perhaps outside the workspace, which a write would also change."""
        inode = found.st_dev, found.st_ino
        with self._lock:
            if found.st_nlink > 1 and inode not in self._counts:
                return False
            self._counts[inode] = self._counts.get(inode, 0) + 1
            return True

    def give_back(self, found: os.stat_result) -> None:
        inode = found.st_dev, found.st_ino
        with self._lock:
            if others := self._counts.pop(inode) - 1:
                self._counts[inode] = others


class Stage:
    """Files are hard links where that is safe and possible, so the cost follows their number and not their size."""

    def __init__(self, workspace: Workspace, path: Path, loans: Loans) -> None:
        self.workspace = workspace
        self.path = path
        self.entries: dict[str, Staged] = {}
        self.read_only: list[str] = []
        """The topmost entries that may not be changed."""
        self._lent: list[os.stat_result] = []
        self._loans = loans
        self._to_copy: dict[str, os.stat_result] = {}

    def fill(self, mounted: Collection[Path]) -> None:
        """Folders in `mounted` are left empty, for a mount to cover."""
        root = self.workspace.root
        self.path.mkdir()
        for head, group in groupby(self._visible(mounted), lambda entry: entry[0].rpartition("/")[0]):
            with suppress(FileNotFoundError), disk.folder(root, head) as holder, disk.folder(self.path, head) as twin:
                inherited = self.workspace.unchangeable(head or ".")
                for inner, found in group:
                    frozen = inherited or self.workspace.unchangeable(inner)
                    try:
                        self._add(holder, twin, inner, found, frozen)
                    except (FileNotFoundError, PermissionError):
                        continue
                    if frozen and not inherited and not stat.S_ISLNK(found.st_mode):
                        self.read_only.append(inner)
        self._copy_all()
        self.read_only = [inner for inner in self.read_only if inner in self.entries]
        for path in mounted:
            if root in path.parents:
                self._make_room(path.relative_to(root))

    def release(self) -> None:
        """Once its folder is gone. Freed all at once, the entries of a large workspace would hold up the event loop."""
        while self._lent:
            self._loans.give_back(self._lent.pop())
        while self.entries:
            self.entries.popitem()

    def _visible(self, mounted: Collection[Path]) -> list[Found]:
        """Listed whole, so that a workspace that is too large is refused before any work is done."""
        root, hidden = self.workspace.root, self.workspace.unreadable
        covered = {str(path.relative_to(root)) for path in mounted if root in path.parents}

        def enters(inner: str) -> bool:
            return not hidden(inner) and inner not in covered and os.access(f"{root}/{inner}", os.R_OK | os.X_OK)

        found = list(walk(root, ".", enters))
        return [(inner, it) for inner, it in found if stat.S_IFMT(it.st_mode) in _STAGED and not hidden(inner)]

    def _make_room(self, place: Path) -> None:
        """A virtual environment may be called `.env`. A mount's making its own place would pass for a change."""
        for part in (*place.parents[-2::-1], place):
            if str(part) not in self.entries:
                target = self.path / part
                target.mkdir() if (self.workspace.root / part).is_dir() else target.touch()
                self.entries[str(part)] = Staged(target.lstat(), target.lstat())

    def _add(self, holder: int, twin: int, inner: str, found: os.stat_result, frozen: bool) -> None:
        """`holder` is the entry's folder in the workspace, and `twin` the same one here."""
        name = inner.rpartition("/")[2]
        if stat.S_ISDIR(found.st_mode):
            os.mkdir(name, dir_fd=twin)
        elif stat.S_ISLNK(found.st_mode):
            os.symlink(os.readlink(name, dir_fd=holder), name, dir_fd=twin)
        elif frozen or not self._link(holder, twin, name, found):
            self._to_copy[inner] = found
            return
        made = os.lstat(name, dir_fd=twin)
        self.entries[inner] = Staged(made if stat.S_ISREG(found.st_mode) else found, made)  # it may be newer by now

    def _link(self, holder: int, twin: int, name: str, found: os.stat_result) -> bool:
        if not self._loans.take(found):
            return False
        self._lent.append(found)
        try:
            os.link(name, name, src_dir_fd=holder, dst_dir_fd=twin, follow_symlinks=False)
        except OSError:  # another file system, one with no hard links, or another user's file
            return False
        return True

    def _copy_all(self) -> None:
        if sum(found.st_size for found in self._to_copy.values()) > MAX_COPIED:
            raise ToolError(
                f"over {MAX_COPIED >> 30} GiB of the workspace would have to be copied for the sandbox; keep the "
                "workspace on the same file system as the platform's state, or choose a smaller one"
            )
        for inner, found in self._to_copy.items():
            with suppress(FileNotFoundError, PermissionError):
                self._copy(inner, found, self.path / inner)

    def _copy(self, inner: str, found: os.stat_result, target: Path) -> None:
        with disk.reading(self.workspace.root, inner) as source, target.open("xb") as copy:
            shutil.copyfileobj(source, copy)
        target.chmod(found.st_mode & 0o777)
        os.utime(target, ns=(found.st_atime_ns, found.st_mtime_ns))
        self.entries[inner] = Staged(found, target.lstat())
