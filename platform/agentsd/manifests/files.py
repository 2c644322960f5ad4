"""Finds and reads a project's files, and knows whether they changed while it did."""

import hashlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias

from agentsd.contracts.disk import Stamp, stamp
from agentsd.manifests.diagnostics import Diagnostic, ProjectError, at_offset
from agentsd.manifests.documents import is_skill_file

FOLDERS = ("agents.d", "skills.d")
SETTINGS_FILE = "platform.yaml"
LOCK_FILE = "platform.lock"
PACKS_FOLDER = "packs.d"
MAX_FILE_BYTES = 1 << 20
"""For what people write: a file of manifests, a prompt, a module."""
MAX_TEXT_BYTES = 64 << 20
"""For what programs write: the lock, an OpenAPI document."""
STORE_FILE = "state.duckdb"
"""It marks a state folder, whatever an environment has named that."""

_Status: TypeAlias = os.stat_result | None


class ProjectFiles:
    """One reading of a project. Paths are relative to its root."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._prefix = f"{root}/"
        self._stamps: dict[str, Stamp | None] = {}
        self._manifests: list[str] | None = None
        self._folders: set[str] = set()
        self._documents: set[str] = set()
        self._searches: list[tuple[Callable[[], list[str]], list[str]]] = []
        self.digests: dict[str, str] = {}
        """Of each file that was taken by its bytes: documents, the resources of skills, and the files of packs."""

    @property
    def includes(self) -> list[str]:
        """Every other path that was read or looked for: settings, prompts and code."""
        return sorted(self._stamps.keys() - set(self.manifests()) - self._documents)

    def manifests(self) -> list[str]:
        """The files that hold manifests. One that links lead to by several ways is listed once."""
        if self._manifests is None:
            self._manifests = list(self._list())
        return self._manifests

    def read(self, path: str, limit: int = MAX_TEXT_BYTES) -> str | None:
        """The file's text, or None if there is no such file."""
        self._stamps[path] = None
        self._documents.discard(path)
        try:
            status = os.stat(self._prefix + path)  # noqa: PTH116 (pathlib would double the time of a large plan)
            self._stamps[path] = _stamp(status)
            _check_file(path, status, limit)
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

    def read_within(self, path: str, limit: int = MAX_FILE_BYTES) -> str | None:
        if (text := self.read(path, limit)) is not None:
            _check_size(path, len(text.encode(errors="replace")), limit)
        return text

    def find(
        self, folder: str, depth: int, wanted: Callable[[str], bool], excluded: Callable[[str], bool]
    ) -> list[str]:
        """The files in a folder, and down to a depth below it. None is hidden, state, or outside the project."""

        def search() -> list[str]:
            usable = (self.root / folder).is_dir() and self._is_document(folder)
            return list(self._find(folder, depth, wanted, excluded, set())) if usable else []

        return self._searched(search)

    def skill_files(self, folder: str) -> list[str]:
        """The SKILL.md files in and below a folder."""
        return self._searched(lambda: [it for it, _ in self._walk(folder, set()) if is_skill_file(it.split("/")[-1])])

    def names(self, folder: str) -> list[str]:
        """What a folder holds, but for hidden names."""
        return self._searched(lambda: [entry.name for entry in self._entries(folder, set())])

    def tree(self, folder: str, ignored: Callable[[str], bool], most: int) -> list[str]:
        """All below a folder but its folders, relative to it, and no more than `most`. No link is followed."""

        def search() -> list[str]:
            found: list[str] = []
            pending = [""]
            while pending and len(found) < most:
                inner = pending.pop()
                for entry in self._entries(f"{folder}/{inner}".removesuffix("/"), set(), ignored):
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{inner}{entry.name}/")
                    else:
                        found.append(inner + entry.name)
            return sorted(found[:most])

        return self._searched(search)

    def _searched(self, search: Callable[[], list[str]]) -> list[str]:
        self._searches.append((search, search()))
        return self._searches[-1][1]

    def digest(self, path: str, limit: int) -> str:
        """The SHA-256 of a document's bytes."""
        if path not in self._stamps:
            self._documents.add(path)
        self._stamps[path] = _stamp(status := self._status(path))
        if status:
            _check_file(path, status, limit)
        try:
            with open(self._prefix + path, "rb", buffering=0) as file:  # noqa: PTH123
                self.digests[path] = hashlib.sha256(file.readall()).hexdigest()
        except OSError as error:
            raise _unreadable(path, f"the file cannot be read: {error.strerror}") from None
        return self.digests[path]

    def is_own(self, path: str) -> bool:
        """Whether a path, links resolved, is in the project and is none of its secrets or state."""
        target, root = _real(self.root / path), _real(self.root)
        return target.is_relative_to(root) and not is_private(target.relative_to(root).as_posix())

    def unchanged(self, suspects: Iterable[str] = ()) -> bool:
        """`suspects` are absolute paths to look at first, which may spare looking at the rest."""
        known = self._stamps.keys() & {path.removeprefix(self._prefix) for path in suspects}
        if any(_stamp(self._status(path)) != self._stamps[path] for path in known):
            return False
        if any(search() != found for search, found in self._searches):
            return False
        listed = {} if self._manifests is None else self._list()
        return list(listed) == (self._manifests or []) and all(
            _stamp(listed.get(path) or self._status(path)) == was for path, was in self._stamps.items()
        )

    def folders(self) -> set[Path]:
        """The folders in which a change could matter, with links resolved."""
        links = (path for path in self._stamps if os.path.islink(self._prefix + path))  # noqa: PTH114
        holders = {_real(self.root / path).parent for path in links}
        holders |= {self.root / folder for folder in self._folders.union(it.rpartition("/")[0] for it in self._stamps)}
        return {_real(folder) for folder in (self.root, *holders) if os.path.isdir(folder)}  # noqa: PTH112

    def _status(self, path: str) -> _Status:
        try:
            return os.stat(self._prefix + path)  # noqa: PTH116
        except OSError:
            return None

    def _list(self) -> dict[str, _Status]:
        visited: set[tuple[int, int]] = set()
        _first_visit(self._status(""), visited)  # a link back to the root is not followed
        return dict(found for folder in FOLDERS for found in self._walk(folder, visited))

    def _entries(
        self, folder: str, visited: set[tuple[int, int]], ignored: Callable[[str], bool] = lambda name: name[0] == "."
    ) -> list[os.DirEntry[str]]:
        if not _first_visit(self._status(folder), visited):
            return []
        try:
            with os.scandir(self._prefix + folder) as listing:
                # Hidden names cover editors' lock files and the inner folders of a Kubernetes ConfigMap.
                entries = sorted((it for it in listing if not ignored(it.name)), key=lambda entry: entry.name)
        except FileNotFoundError:
            return []
        except OSError as error:
            raise _unreadable(folder, f"the folder cannot be read: {error.strerror}") from None
        self._folders.add(folder)
        return entries

    def _is_document(self, path: str) -> bool:
        """Whether a file or a folder, links resolved, is there and may be taken as documents."""
        target, root = _real(self.root / path), _real(self.root)
        holders = [folder for folder in (target, *target.parents) if folder.is_relative_to(root) and folder != root]
        in_state = any(os.path.lexists(folder / STORE_FILE) for folder in holders)
        return self._status(path) is not None and self.is_own(path) and not in_state

    def _find(
        self,
        folder: str,
        depth: int,
        wanted: Callable[[str], bool],
        excluded: Callable[[str], bool],
        visited: set[tuple[int, int]],
    ) -> Iterator[str]:
        entries = self._entries(folder, visited)
        if folder and any(entry.name == STORE_FILE for entry in entries):
            return
        for entry in entries:
            path = f"{folder}/{entry.name}".removeprefix("/")
            if excluded(path) or (entry.is_symlink() and not self._is_document(path)):
                continue
            if _is_folder(entry):
                yield from self._find(path, depth - 1, wanted, excluded, visited) if depth else ()
            elif wanted(path) and entry.is_file():
                yield path

    def _walk(self, folder: str, visited: set[tuple[int, int]]) -> Iterator[tuple[str, _Status]]:
        entries = [(entry.name, _is_folder(entry)) for entry in self._entries(folder, visited)]
        if skill_file := next((name for name, is_folder in entries if is_skill_file(name) and not is_folder), None):
            yield f"{folder}/{skill_file}", self._status(f"{folder}/{skill_file}")
            if folder not in FOLDERS:
                return
        for name, is_folder in entries:
            path = f"{folder}/{name}"
            if is_folder:
                yield from self._walk(path, visited)
            elif name.lower().endswith((".yaml", ".yml")) and _first_visit(status := self._status(path), visited):
                yield path, status


def is_private(path: str) -> bool:
    """Whether a relative path is, or leads through, a file or a folder that holds secrets or state."""
    return "/." in f"/{path}" and any(
        it in (".git", ".platform", ".env") or it.startswith(".env.") for it in path.casefold().split("/")
    )


def _stamp(status: _Status) -> Stamp | None:
    return stamp(status) if status else None


def _check_file(path: str, status: os.stat_result, limit: int) -> None:
    if not stat.S_ISREG(status.st_mode):
        raise _unreadable(path, "this is not a regular file")
    _check_size(path, status.st_size, limit)


def _check_size(path: str, size: int, limit: int) -> None:
    if size > limit:
        raise _unreadable(path, f"the file is larger than {limit >> 20} MiB")


def _first_visit(status: _Status, visited: set[tuple[int, int]]) -> bool:
    if status is None:
        return True  # reading it will say what is wrong
    identity = status.st_dev, status.st_ino
    first = identity not in visited
    visited.add(identity)
    return first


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
