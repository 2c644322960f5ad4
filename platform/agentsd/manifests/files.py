"""Finds and reads a project's files, and knows whether they changed while it did."""

import os
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from agentsd.manifests.diagnostics import Diagnostic, ProjectError, at_offset
from agentsd.manifests.documents import is_skill_file

FOLDERS = ("agents.d", "skills.d")
SETTINGS_FILE = "platform.yaml"
LOCK_FILE = "platform.lock"
MAX_FILE_BYTES = 1 << 20

_MAX_LOCK_BYTES = 64 << 20
_GIT_LOCK_PATIENCE = 10.0

_Stamp: TypeAlias = tuple[int, int, int, int] | None


class ProjectFiles:
    """One reading of a project. Paths are relative to its root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"
        self._stamps: dict[str, _Stamp] = {}
        self._manifests: list[str] | None = None
        self._folders: set[Path] = set()

    @property
    def includes(self) -> list[str]:
        """Every other path that was read or looked for: settings, prompts and code."""
        return sorted(self._stamps.keys() - set(self.manifests()))

    def manifests(self) -> list[str]:
        """The files that hold manifests. One that links lead to by several ways is listed once."""
        if self._manifests is None:
            self._manifests = self._list()
        return self._manifests

    def read(self, path: str) -> str | None:
        """The file's text, or None if there is no such file."""
        self._stamps[path] = self._stamp(path)
        limit = _MAX_LOCK_BYTES if path == LOCK_FILE else MAX_FILE_BYTES
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116 (pathlib would double the time of a large plan)
            if not stat.S_ISREG(status.st_mode):
                raise _unreadable(path, "this is not a regular file")
            if status.st_size > limit:
                raise _unreadable(path, f"the file is larger than {limit >> 20} MiB")
            with open(self._prefix + path, encoding="utf-8-sig") as file:  # noqa: PTH123
                return file.read()
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise _unreadable(path, f"the file cannot be read: {error.strerror}") from None
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode()
            found = at_offset(path, before, len(before), "the file is not UTF-8 text", "save it as UTF-8")
            raise ProjectError([found]) from None

    def is_own(self, path: str) -> bool:
        """Whether a path, links resolved, is in the project and is none of its secrets or state."""
        target, root = _real(self.root / path), _real(self.root)
        return target.is_relative_to(root) and not any(
            part in (".git", ".platform", ".env") or part.startswith(".env.")
            for part in map(str.lower, target.relative_to(root).parts)
        )

    def settled(self) -> bool:
        """Whether all that was read belongs to one moment: nothing has changed, and git is not half way through."""
        return not self._git_is_writing() and self.unchanged()

    def unchanged(self) -> bool:
        if self._manifests is not None and self._list() != self._manifests:
            return False
        return all(self._stamp(path) == stamp for path, stamp in self._stamps.items())

    def folders(self) -> set[Path]:
        """The folders in which a change could matter, with links resolved."""
        links = (path for path in self._stamps if os.path.islink(self._prefix + path))  # noqa: PTH114
        holders = {_real(self.root / path).parent for path in links}
        holders |= {self.root / folder for folder in {path.rpartition("/")[0] for path in self._stamps}}
        return {_real(folder) for folder in (self.root, *self._folders, *holders) if os.path.isdir(folder)}  # noqa: PTH112

    def _stamp(self, path: str) -> _Stamp:
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _list(self) -> list[str]:
        visited: set[tuple[int, int]] = set()
        return [path for folder in FOLDERS for path in self._walk(folder, visited)]

    def _walk(self, folder: str, visited: set[tuple[int, int]]) -> Iterator[str]:
        if not self._first_visit(folder, visited):
            return
        try:
            with os.scandir(self._prefix + folder) as listing:
                # Hidden names cover editors' lock files and the inner folders of a Kubernetes ConfigMap.
                entries = sorted((entry.name, _is_folder(entry)) for entry in listing if entry.name[0] != ".")
        except FileNotFoundError:
            return
        except OSError as error:
            raise _unreadable(folder, f"the folder cannot be read: {error.strerror}") from None
        self._folders.add(self.root / folder)
        if skill_file := next((name for name, is_folder in entries if is_skill_file(name) and not is_folder), None):
            yield f"{folder}/{skill_file}"
            if folder not in FOLDERS:
                return
        for name, is_folder in entries:
            path = f"{folder}/{name}"
            if is_folder:
                yield from self._walk(path, visited)
            elif name.lower().endswith((".yaml", ".yml")) and self._first_visit(path, visited):
                yield path

    def _first_visit(self, path: str, visited: set[tuple[int, int]]) -> bool:
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116
        except OSError:
            return True  # reading it will say what is wrong
        identity = status.st_dev, status.st_ino
        if identity in visited or (stat.S_ISDIR(status.st_mode) and os.path.samestat(status, self.root.stat())):
            return False
        visited.add(identity)
        return True

    def _git_is_writing(self) -> bool:
        if "GIT_INDEX_FILE" in os.environ:  # we run inside a hook, and git holds its lock until we end
            return False
        git = next((folder / ".git" for folder in (self.root, *self.root.parents) if (folder / ".git").exists()), None)
        try:
            if git and git.is_file():  # a worktree or a submodule
                git = git.parent / git.read_text().removeprefix("gitdir:").strip()
            return git is not None and 0 <= time.time() - (git / "index.lock").stat().st_mtime < _GIT_LOCK_PATIENCE
        except OSError:
            return False


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False  # a broken link: reading it will say so


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise for a link that leads back to itself."""
    return Path(os.path.realpath(path))


def _unreadable(path: str, message: str) -> ProjectError:
    return ProjectError([Diagnostic(message=message, file=path)])
