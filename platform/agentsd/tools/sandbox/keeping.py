"""Carries what a program changed on its stage over to the workspace, as far as `fs.write` and `fs.delete` could."""

import errno
import fcntl
import filecmp
import os
import posixpath
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from agentsd.contracts.disk import sync
from agentsd.contracts.errors import Failure
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.sandbox.stage import Stage

_SYNCED_ONE_BY_ONE = 200


def keep_changes(stage: Stage, system: Sequence[Path]) -> list[str]:
    """Gives a line for each change that was not kept. Links may lead to files in `system`. This blocks."""
    try:
        return _Keeper(stage, system).keep()
    except (Failure, OSError) as error:
        return [f"the changes to the workspace: {error}"]


class _Keeper:
    def __init__(self, stage: Stage, system: Sequence[Path]) -> None:
        self._stage, self._before, self._system = stage, stage.entries, system
        self._workspace, self._root = stage.workspace, stage.workspace.root
        self._problems: list[str] = []
        self._touched: set[Path] = set()

    def keep(self) -> list[str]:
        self._stage.path.chmod(0o700)
        after = dict(walk(self._stage.path, ".", self._enters))
        gone = [inner for inner in reversed(self._before) if not self._remains(inner, after.get(inner))]
        in_the_way = tuple(f"{inner}/" for inner in gone if inner in after)
        self._remove_all([inner for inner in gone if f"{inner}/".startswith(in_the_way)])
        for inner, found in after.items():
            if self._changed(inner, found):
                with self._noting(inner):
                    self._put(inner, found)
        if rest := [inner for inner in gone if not f"{inner}/".startswith(in_the_way)]:
            if self._problems:  # a file may have been moved to a place that was refused
                self._problems.insert(0, "the removal of files, because of what follows")
            else:
                self._remove_all(rest)
        self._sync()
        return self._problems

    def _enters(self, inner: str) -> bool:
        (self._stage.path / inner).chmod(0o700 | (self._stage.path / inner).stat().st_mode)
        return inner in self._before or not self._protected(inner)

    def _protected(self, inner: str) -> bool:
        return self._workspace.unreadable(inner) or self._workspace.unchangeable(inner)

    def _remains(self, inner: str, found: os.stat_result | None) -> bool:
        return found is not None and stat.S_ISDIR(found.st_mode) == stat.S_ISDIR(self._before[inner].stand_in.st_mode)

    def _changed(self, inner: str, found: os.stat_result) -> bool:
        if inner not in self._before or not self._remains(inner, found):
            return True
        return not stat.S_ISDIR(found.st_mode) and _stamp(found) != _stamp(self._before[inner].stand_in)

    @contextmanager
    def _noting(self, inner: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._problems.append(f"{inner}: {error.strerror}")

    def _put(self, inner: str, found: os.stat_result) -> None:
        staged = self._stage.path / inner
        if self._protected(inner):
            raise PermissionError(errno.EACCES, "it is protected")
        if stat.S_ISDIR(found.st_mode):
            with disk.parent(self._root, inner) as (holder, name), suppress(FileExistsError):
                os.mkdir(name, found.st_mode & 0o777 | 0o700, dir_fd=holder)
        elif stat.S_ISLNK(found.st_mode):
            text = os.readlink(staged)  # noqa: PTH115 (pathlib would tidy the text)
            check_link(self._workspace, inner, text, self._system)
            self._move(inner, found)
        elif stat.S_ISREG(found.st_mode):
            if found.st_mode & (stat.S_ISUID | stat.S_ISGID):
                staged.chmod(found.st_mode & 0o777)
            self._move(inner, found)
            self._touched.add(self._root / inner)
        self._touched.add((self._root / inner).parent)

    def _move(self, inner: str, found: os.stat_result) -> None:
        staged = self._stage.path / inner
        with disk.parent(self._root, inner) as (holder, name):
            fcntl.flock(holder, fcntl.LOCK_EX)
            current = disk.status(self._root, inner)
            if current and os.path.samestat(current, found):
                return  # it was written in place, through its hard link
            if current and not (stat.S_ISREG(found.st_mode) and _alike(staged, self._root / inner, current)):
                self._check_undisturbed(inner, current)
            try:
                os.replace(staged, name, dst_dir_fd=holder)
            except OSError as error:
                if error.errno != errno.EXDEV:
                    raise
                _copy_across(staged, found, holder, name)

    def _check_undisturbed(self, inner: str, current: os.stat_result) -> None:
        if known := self._before.get(inner):
            linked = os.path.samestat(known.original, known.stand_in)
            if os.path.samestat(current, known.original) and (linked or _stamp(current) == _stamp(known.original)):
                return
        raise FileExistsError(errno.EEXIST, "something else wrote it while the program ran")

    def _remove_all(self, paths: list[str]) -> None:
        for inner in paths:
            with self._noting(inner), suppress(FileNotFoundError), disk.parent(self._root, inner) as (holder, name):
                if self._protected(inner):
                    raise PermissionError(errno.EACCES, "it is protected")
                current = os.stat(name, dir_fd=holder, follow_symlinks=False)
                if stat.S_ISDIR(self._before[inner].original.st_mode):
                    os.rmdir(name, dir_fd=holder)
                else:
                    self._check_undisturbed(inner, current)
                    os.unlink(name, dir_fd=holder)
                self._touched.add((self._root / inner).parent)

    def _sync(self) -> None:
        if len(self._touched) > _SYNCED_ONE_BY_ONE:
            os.sync()
            return
        for path in self._touched:
            with suppress(FileNotFoundError, NotADirectoryError, PermissionError):
                sync(path)


def check_link(workspace: Workspace, inner: str, text: str, system: Sequence[Path]) -> None:
    """Other programs follow links, and so does the path to another agent's workspace."""
    target = Path(posixpath.normpath((workspace.root / inner).parent / text))
    if target.is_relative_to(workspace.root):
        # After a name, `..` would lead elsewhere once that name became a link.
        direct = Path(text) == Path(posixpath.normpath(text))
        safe = direct and (workspace.reaches(str(target)) or _is_system_file(target, system))
    else:
        safe = text == str(target) and _is_system_file(target, system)
    if not safe or workspace.context.territory.on_the_way(workspace.root / inner):
        raise PermissionError(errno.EACCES, "a link must lead straight to an unprotected part of the workspace")


def _is_system_file(path: Path, system: Sequence[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return real.is_file() and os.access(real, os.X_OK) and any(map(real.is_relative_to, system))


def _stamp(found: os.stat_result) -> tuple[int, ...]:
    return found.st_ino, found.st_mode, found.st_size, found.st_mtime_ns


def _alike(staged: Path, real: Path, current: os.stat_result) -> bool:
    return stat.S_ISREG(current.st_mode) and filecmp.cmp(staged, real, shallow=False)


def _copy_across(staged: Path, found: os.stat_result, holder: int, name: str) -> None:
    if stat.S_ISLNK(found.st_mode):
        with suppress(FileNotFoundError):
            os.unlink(name, dir_fd=holder)
        os.symlink(staged.readlink(), name, dir_fd=holder)
    else:
        with staged.open("rb") as source, disk.replacing(holder, name, found.st_mode) as copy:
            while piece := source.read(2**20):
                copy.write(piece)
