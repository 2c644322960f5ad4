"""Finds the entries of a workspace that a call may see. Every function blocks, and takes a resolved path."""

import os
import stat
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import JsonObject
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_paths import Workspace

MAX_ENTRIES = 10_000
MAX_VISITED = 200_000

Found = tuple[str, os.stat_result]


def walk(root: Path, path: str, enters: Callable[[str], bool], advice: str = "") -> Iterator[Found]:
    """All that a folder holds, going into the folders that `enters` accepts and never through a link."""
    pending = [path]
    allowance = MAX_VISITED
    while pending:
        current = pending.pop()
        try:
            children = list(islice(_children(root, current), allowance + 1))
        except FileNotFoundError:
            if current == path != ".":
                raise
            continue
        except OSError as error:
            raise ToolError(f"{current}: {error.strerror}") from None
        allowance -= len(children)
        if allowance < 0:
            name = "the workspace" if path == "." else path
            raise ToolError(f"{name} holds more than {MAX_VISITED:,} entries, too many for one call{advice}")
        for inner, found in children:
            yield inner, found
            if stat.S_ISDIR(found.st_mode) and enters(inner):
                pending.append(inner)


def _children(root: Path, path: str) -> Iterator[Found]:
    prefix = "" if path == "." else f"{path}/"
    with disk.folder(root, path) as descriptor, os.scandir(descriptor) as entries:
        for entry in entries:
            try:
                yield prefix + entry.name, entry.stat(follow_symlinks=False)
            except FileNotFoundError:
                continue


class _Glob:
    """A pattern matched one name at a time, so that no pattern takes exponential time."""

    def __init__(self, pattern: str) -> None:
        self._parts = PurePosixPath(pattern).parts
        if pattern.startswith("/") or ".." in self._parts:
            raise Failure("a pattern cannot start with / or hold ..; give the folder as `path`", Fault.INVALID)
        self.end = len(self._parts)

    def reach(self, positions: set[int]) -> set[int]:
        """The positions, and those past each `**` that stands for no folder at all."""
        for position, part in enumerate(self._parts[:-1]):
            if part == "**" and position in positions:
                positions.add(position + 1)
        return positions

    def step(self, positions: set[int], name: str) -> set[int]:
        """Where in the pattern a path stands after one more name. It matches if that includes `end`."""
        following = set()
        for position in positions - {self.end}:
            if self._parts[position] == "**":
                following |= {position, position + 1}
            elif fnmatchcase(name, self._parts[position]):
                following.add(position + 1)
        return self.reach(following)


def matching(workspace: Workspace, path: str, pattern: str) -> Iterator[Found]:
    """The entries under a folder that match the pattern, and that the call may see."""
    glob = _Glob(pattern)
    entered = {"" if path == "." else path: glob.reach({0})}
    for inner, found in walk(workspace.root, path, entered.__contains__, "; choose a narrower path or pattern"):
        head, _, name = inner.rpartition("/")
        positions = glob.step(entered[head], name)
        if not positions or workspace.hides(inner):
            continue
        if stat.S_ISDIR(found.st_mode) and positions != {glob.end}:
            entered[inner] = positions
        if glob.end not in positions or not workspace.context.permits_path(inner):
            continue
        if not stat.S_ISLNK(found.st_mode) or workspace.reaches(inner):
            yield inner, found


def entries(workspace: Workspace, path: str, pattern: str = "*") -> list[JsonObject]:
    found = dict(islice(matching(workspace, path, pattern), MAX_ENTRIES + 1))
    if len(found) > MAX_ENTRIES:
        raise ToolError(f"more than {MAX_ENTRIES:,} entries match in {path}; use fs.glob with a narrower pattern")
    return [_entry(inner, found[inner]) for inner in sorted(found)]


def _entry(path: str, found: os.stat_result) -> JsonObject:
    types = {stat.S_IFREG: "file", stat.S_IFDIR: "directory", stat.S_IFLNK: "link"}
    return {
        "path": path,
        "type": types.get(stat.S_IFMT(found.st_mode), "other"),
        "size": found.st_size if stat.S_ISREG(found.st_mode) else 0,
        "modified": datetime.fromtimestamp(found.st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
