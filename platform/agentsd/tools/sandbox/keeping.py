"""Carries what a program changed on its stage over to the workspace, as far as `fs.write` and `fs.delete` could.

What a file held may now be only in another. So nothing is replaced or removed until all that is new is on disk, and
every other change is seen to be possible.
"""

import errno
import fcntl
import filecmp
import os
import posixpath
import shutil
import stat
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from agentsd.contracts.disk import sync
from agentsd.contracts.errors import Failure
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.sandbox.changes import changes_of, is_file, is_folder, stamp
from agentsd.tools.sandbox.links import check_link
from agentsd.tools.sandbox.stage import Stage

_SYNCED_ONE_BY_ONE = 200
_NAMED = 3


class Kept(NamedTuple):
    problems: list[str]
    """A line for each change that was not kept."""
    stranded: Collection[str] = ()
    """What is still on the stage, and may be the only copy of something that the workspace held."""


def keep_changes(stage: Stage) -> Kept:
    """This blocks."""
    try:
        return _Keeper(stage).keep()
    except (Failure, OSError) as error:
        return Kept([f"the changes to the workspace: {error}"])


def keep_copies(stage: Stage) -> Kept:
    """A program that is cut off leaves nothing, unless it has overwritten a file, of which it may have made a copy."""
    with suppress(Failure, OSError):
        return _Keeper(stage).keep_copies()
    return Kept([])


class _Keeper:
    def __init__(self, stage: Stage) -> None:
        self._stage, self._before = stage, stage.entries
        self._workspace, self._root = stage.workspace, stage.workspace.root
        self._changes = changes_of(stage)
        self._waiting = self._changes.added | self._changes.replaced
        self._problems: list[str] = []
        self._touched: set[tuple[Path, str]] = set()
        self._has_destroyed = False

    def keep(self) -> Kept:
        changes = self._changes
        self._each(self._settle, changes.in_place)
        self._each(self._add, changes.added)
        self._each(self._check, changes.replaced)
        self._each(self._check_removable, changes.in_the_way)
        if self._problems:
            self._hold_back([*changes.in_the_way, *changes.replaced, *changes.removed])
        else:
            self._touched |= {(self._stage.path, it) for it, found in changes.replaced.items() if is_file(found)}
            self._sync()
            self._destroy()
        self._sync()
        return Kept(self._problems, self._waiting if self._waiting and self._has_overwritten() else ())

    def keep_copies(self) -> Kept:
        if self._has_overwritten():
            self._changes = self._changes._replace(removed=[])
            return self.keep()
        self._each(self._settle, self._changes.in_place)
        self._sync()
        return Kept(self._problems)

    def _has_overwritten(self) -> bool:
        """Whether what a file held is gone from the workspace. A write through a hard link is not held back."""

        def is_written(inner: str) -> bool:
            was, current = self._before[inner].original, disk.status(self._root, inner)
            return current is not None and os.path.samestat(current, was) and stamp(current) != stamp(was)

        changes = self._changes
        changed = self._before.keys() & {*changes.in_place, *changes.replaced, *changes.in_the_way, *changes.removed}
        return self._has_destroyed or any(is_written(it) for it in changed if self._before[it].is_linked)

    def _destroy(self) -> None:
        changes = self._changes
        steps = [(self._remove, it) for it in changes.in_the_way] + [(self._put, it) for it in changes.replaced]
        for done, (step, inner) in enumerate(steps, 1):
            self._each(step, [inner])
            if self._problems:
                self._hold_back([*(it for _, it in steps[done:]), *changes.removed])
                return
            self._has_destroyed = True
        self._sync()
        self._each(self._remove, changes.removed)

    def _each(self, step: Callable[[str], None], paths: Iterable[str]) -> None:
        for inner in paths:
            try:
                step(inner)
            except OSError as error:
                self._problems.append(f"{inner}: {error.strerror}")

    def _hold_back(self, paths: list[str]) -> None:
        if held := sorted(self._before.keys() & paths):
            names = ", ".join(held[:_NAMED]) + (f" and {len(held) - _NAMED:,} more" if held[_NAMED:] else "")
            self._problems.insert(0, f"the removal or replacement of {names}, because of what follows")

    def _settle(self, inner: str) -> None:
        found = self._changes.in_place[inner]
        self._drop_privileges(inner, found)
        current = disk.status(self._root, inner)
        if current and os.path.samestat(current, found):
            self._touched.add((self._root, inner))
        else:  # the workspace has lost the file since
            self._waiting[inner] = found
            self._put(inner)

    def _add(self, inner: str) -> None:
        self._check_allowed(inner)
        self._put(inner)

    def _check(self, inner: str) -> None:
        self._check_allowed(inner)
        if inner in self._before and not any(map(is_folder, (self._before[inner].stand_in, self._waiting[inner]))):
            self._check_replaceable(inner)

    def _check_allowed(self, inner: str) -> None:
        self._check_unprotected(inner)
        if stat.S_ISLNK(self._waiting[inner].st_mode):
            text = os.readlink(self._stage.path / inner)  # noqa: PTH115 (pathlib would tidy the text)
            check_link(self._workspace, inner, text)

    def _check_unprotected(self, inner: str) -> None:
        if self._workspace.protected(inner):
            raise PermissionError(errno.EACCES, "it is protected")

    def _check_replaceable(self, inner: str) -> None:
        found = self._waiting[inner]
        if not (current := disk.status(self._root, inner)):
            return
        if inner not in self._before and os.path.samestat(current, found):  # `mv a A`, and removing a would remove A
            raise FileExistsError(errno.EEXIST, "it exists already, perhaps in another case")
        if not self._is_undisturbed(inner, current):
            both = self._stage.path / inner, self._root / inner
            if not (is_file(found) and is_file(current) and filecmp.cmp(*both, shallow=False)):
                raise _disturbed()

    def _check_removable(self, inner: str) -> None:
        self._check_unprotected(inner)
        if not (current := disk.status(self._root, inner)):
            return
        if not is_folder(self._before[inner].original):
            if not self._is_undisturbed(inner, current):
                raise _disturbed()
            return
        with disk.folder(self._root, inner) as folder, os.scandir(folder) as entries:
            if any(f"{inner}/{it.name}" not in self._before for it in entries):
                raise OSError(errno.ENOTEMPTY, "it holds files that the program did not see")

    def _is_undisturbed(self, inner: str, current: os.stat_result) -> bool:
        known = self._before.get(inner)
        if known is None or not os.path.samestat(current, known.original):
            return False
        return known.is_linked or stamp(current) == stamp(known.original)

    def _put(self, inner: str) -> None:
        found = self._waiting[inner]
        with disk.parent(self._root, inner) as (holder, name):
            if is_folder(found):
                with suppress(FileExistsError):
                    os.mkdir(name, found.st_mode & 0o777 | 0o700, dir_fd=holder)
            elif is_file(found) or stat.S_ISLNK(found.st_mode):
                self._drop_privileges(inner, found)
                fcntl.flock(holder, fcntl.LOCK_EX)
                self._check_replaceable(inner)
                _move(self._stage.path / inner, found, holder, name)
        del self._waiting[inner]
        self._touched.add((self._root, posixpath.dirname(inner)))
        if is_file(found):
            self._touched.add((self._root, inner))

    def _drop_privileges(self, inner: str, found: os.stat_result) -> None:
        if found.st_mode & (stat.S_ISUID | stat.S_ISGID):
            (self._stage.path / inner).chmod(found.st_mode & 0o777)

    def _remove(self, inner: str) -> None:
        with suppress(FileNotFoundError), disk.parent(self._root, inner) as (holder, name):
            fcntl.flock(holder, fcntl.LOCK_EX)
            self._check_removable(inner)
            (os.rmdir if is_folder(self._before[inner].original) else os.unlink)(name, dir_fd=holder)
            self._touched.add((self._root, posixpath.dirname(inner)))

    def _sync(self) -> None:
        touched, self._touched = self._touched, set()
        if len(touched) > _SYNCED_ONE_BY_ONE:
            os.sync()
            return
        for top, inner in touched:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                sync(top / inner)


def _disturbed() -> OSError:
    return FileExistsError(errno.EEXIST, "something else wrote it while the program ran")


def _move(staged: Path, found: os.stat_result, holder: int, name: str) -> None:
    try:
        os.replace(staged, name, dst_dir_fd=holder)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        _copy_across(staged, found, holder, name)


def _copy_across(staged: Path, found: os.stat_result, holder: int, name: str) -> None:
    if stat.S_ISLNK(found.st_mode):
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=holder)
        os.symlink(staged.readlink(), name, dir_fd=holder)
    else:
        with staged.open("rb") as source, disk.replacing(holder, name, found.st_mode) as copy:
            shutil.copyfileobj(source, copy)
