"""An agent's workspace as a snapshot sees it: only the files that `fs.*` could write. Every function blocks."""

import fcntl
import io
import os
import stat
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agentsd.contracts.errors import Conflict, Failure, InvalidInput
from agentsd.contracts.values import well_formed
from agentsd.service.bounds import Bounds
from agentsd.service.shared_folder import Blob, SharedFolder, blob_of
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory


class Change(NamedTuple):
    path: str
    old: Blob | None
    new: Blob | None


class WorkspaceFiles:
    def __init__(self, territory: Territory, plot: Plot, *, per_run: bool) -> None:
        self._workspace = Workspace(Bounds(territory, plot))
        self._per_run = per_run
        self.root = self._workspace.root

    def put_all(self, shared: SharedFolder, before: dict[str, Blob]) -> tuple[dict[str, Blob], list[str]]:
        """The files that were put there, and the paths of the links, large files and the like that were left out.

        A file that has grown too large stays as it was `before`, or a pull would take it for deleted.
        """
        files, left_out = {}, []
        for path, found in walk(self.root, ".", self._in_reach):
            if stat.S_ISDIR(found.st_mode) or not self._in_reach(path):
                continue
            if stat.S_ISREG(found.st_mode) and well_formed(path) == path:
                with disk.reading(self.root, path) as file:
                    content = file.read(disk.MAX_FILE + 1)
                if len(content) <= disk.MAX_FILE:
                    files[path] = shared.put(io.BytesIO(content))
                    continue
                if path in before:
                    files[path] = before[path]
            left_out.append(well_formed(path))
        return files, sorted(left_out)

    def changes(self, theirs: dict[str, Blob], base: dict[str, Blob], *, force: bool) -> tuple[list[Change], list[str]]:
        """What a pull would do, deletions first, and the paths that changed only here. Raises if it may not."""
        changes: list[Change] = []
        kept: list[str] = []
        conflicts: list[str] = []
        for path in sorted(theirs.keys() | base.keys()):
            self._check(path, theirs)
            old, new = self._present(path), theirs.get(path)
            if old == new:
                continue
            if force or old == base.get(path):
                changes.append(Change(path, old, new))
            else:
                (kept if new == base.get(path) else conflicts).append(path)
        if conflicts:
            more = f" and {len(conflicts) - 5:,} more" if len(conflicts) > 5 else ""
            raise Conflict(f"{', '.join(conflicts[:5])}{more} changed both here and there")
        deleted = {change.path for change in changes if change.new is None}
        for change in changes:
            if change.old is None and (obstacle := self._obstacle(change.path, deleted)):
                raise InvalidInput(f"{obstacle} is in the way of {change.path}, so nothing was changed; move it")
        return sorted(changes, key=lambda change: change.new is not None), kept

    def make(self, change: Change, fetched: Path) -> None:
        """`fetched` is the folder that has the new content, under its hash."""
        with disk.parent(self.root, change.path, create=True) as (holder, name):
            fcntl.flock(holder, fcntl.LOCK_EX)
            if self._present(change.path) != change.old:
                raise Conflict(f"{change.path} changed during the pull, which is only partly done; pull again")
            if change.new:
                return disk.replace(holder, name, (fetched / change.new.sha256).read_bytes())
            os.unlink(name, dir_fd=holder)
        with suppress(OSError):  # the first folder that is not empty
            for emptied in PurePosixPath(change.path).parents[:-1]:
                with disk.parent(self.root, str(emptied)) as (holder, name):
                    os.rmdir(name, dir_fd=holder)
        return None

    def _in_reach(self, path: str) -> bool:
        workspace = self._workspace
        a_runs_own = self._per_run and path.partition("/")[0] == "runs"
        return not (a_runs_own or workspace.hides(path) or workspace.context.read_only(str(self.root / path)))

    def _check(self, path: str, theirs: dict[str, Blob]) -> None:
        try:
            if path == "." or self._workspace.resolve(path, changing=True) != path or not self._in_reach(path):
                raise Failure(f"{path!r} is not a plain path in the workspace, or leads through a link")
            if path in theirs and theirs[path].bytes > disk.MAX_FILE:
                raise Failure(f"{path} is larger than {disk.MAX_FILE >> 20} MiB")
            if path in theirs and any(str(folder) in theirs for folder in PurePosixPath(path).parents):
                raise Failure(f"{path} lies inside a file")
        except Failure as failure:
            raise InvalidInput(f"the snapshot cannot be pulled, and nothing was changed: {failure.message}") from None

    def _present(self, path: str) -> Blob | None:
        if (found := disk.status(self.root, path)) and stat.S_ISREG(found.st_mode):
            with disk.reading(self.root, path) as file:
                return blob_of(file)
        return None

    def _obstacle(self, path: str, deleted: set[str]) -> str | None:
        """What would keep a new file from being written, once the deletions are made."""
        for folder in map(str, PurePosixPath(path).parents[:-1]):
            if folder not in deleted and (found := disk.status(self.root, folder)) and not stat.S_ISDIR(found.st_mode):
                return folder
        if (found := disk.status(self.root, path)) is None:
            return None
        going = {str(part) for gone in deleted for part in (gone, *PurePosixPath(gone).parents)}
        inside = walk(self.root, path, lambda _: True) if stat.S_ISDIR(found.st_mode) else ()
        return next((it for it in (path, *(inner for inner, _ in inside)) if it not in going), None)
