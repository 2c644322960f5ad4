"""Pushes and pulls an agent's workspace and memory, through a folder that several machines share."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from msgspec import Struct

from agentsd.contracts.errors import Conflict, InvalidInput, NotFound, check_known, unknown
from agentsd.contracts.values import digest
from agentsd.engines.deployments import Deployment
from agentsd.memory.importing import stage
from agentsd.service.core import Core
from agentsd.service.shared_folder import Blob, Manifest, SharedFolder, number_of
from agentsd.service.who import whoami
from agentsd.service.workspace_files import Change, WorkspaceFiles
from agentsd.store.exports import ExportMemory
from agentsd.store.imports import Imported, ImportMemory
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.plots import Plot, folder_of


class Snapshot(Struct, frozen=True):
    id: str
    whole: bool
    """Whether all of it has arrived in the folder."""
    current: bool
    """Whether it is the one that was last pushed or pulled here."""
    created_at: datetime | None = None
    by: str | None = None
    files: int | None = None


class Pushed(Struct, frozen=True):
    snapshot: str
    new: bool
    """False if nothing had changed."""
    files: int
    left_out: list[str]
    """Links, files over 10 MiB, and whatever else is not a plain file."""


class Pulled(Struct, frozen=True):
    snapshot: str
    written: list[str]
    deleted: list[str]
    kept: list[str]
    """The files that changed only here, and were left so."""
    memory: Imported | None
    """None for a user's folder."""


class Exchange:
    """Between one agent and one shared folder. With a user, it is that user's files, and no memory."""

    def __init__(self, core: Core, live: Deployment, agent: str, user: str | None, folder: Path) -> None:
        check_known("agent", agent, live.revision.agents)
        if not folder.is_dir():
            raise NotFound(f"there is no folder {folder}; make it, or mount it")
        settings, folder = live.revision.agents[agent], folder.resolve()
        if user and settings.workspace:
            raise InvalidInput(f"all users of '{agent}' share its workspace {settings.workspace}; leave out --user")
        self._core = core
        self._user = user
        self._identity = live.identity(agent)
        shelf = f"{agent}/{folder_of(user)}" if user else agent
        self._shared = SharedFolder(folder, shelf)
        plot = Plot.of(settings, self._identity, user, None)
        self._files = WorkspaceFiles(live.territory, plot, per_run=settings.workspace_per_run)
        self._marker = core.folder.path / "synced" / digest([self._identity, os.fsencode(folder), shelf])
        if (folder / agent).is_relative_to(self._files.root) or self._files.root.is_relative_to(folder / agent):
            raise InvalidInput(f"{folder / agent} and the agent's workspace overlap; choose a folder elsewhere")

    def snapshots(self, limit: int) -> list[Snapshot]:
        """It blocks."""
        shared, current = self._shared, self._current()
        manifests = {snapshot: shared.manifest(snapshot) for snapshot in shared.snapshots()[:limit]}
        return [
            Snapshot(name, shared.seems_whole(it), name == current, it.created_at, it.by, len(it.files))
            if it
            else Snapshot(name, False, name == current)
            for name, it in manifests.items()
        ]

    async def push(self, *, force: bool) -> Pushed:
        if self._user:
            return await asyncio.to_thread(self._push, None, whoami(), force)
        with self._core.folder.scratch() as scratch:
            export = Path(scratch, "memory.jsonl")
            await self._core.store.ask(ExportMemory(self._identity, str(export)))
            return await asyncio.to_thread(self._push, export, whoami(), force)

    async def pull(self, snapshot: str | None, *, force: bool) -> Pulled:
        """All is fetched and checked before anything changes."""
        with self._core.folder.scratch() as folder:
            scratch = Path(folder)
            snapshot, theirs, base = await asyncio.to_thread(self._choose, snapshot)
            staged = await asyncio.to_thread(self._staged, theirs.memory, snapshot, scratch)
            staged_base = await asyncio.to_thread(self._staged, base.memory, snapshot, scratch) if base else None
            with _refusing():
                before = base.files if base else {}
                changes, kept = await asyncio.to_thread(self._files.changes, theirs.files, before, force=force)
            await asyncio.to_thread(lambda: [self._shared.fetch(it.new, scratch) for it in changes if it.new])
            with _refusing():
                memory = await self._import(staged, staged_base, force) if staged else None
            await asyncio.to_thread(self._make, changes, scratch, snapshot)
        written, deleted = [it.path for it in changes if it.new], [it.path for it in changes if not it.new]
        return Pulled(snapshot, written, deleted, kept, memory)

    async def _import(self, staged: str, base: str | None, force: bool) -> Imported:
        request = ImportMemory(self._identity, staged, "force" if force else "refuse", whoami(), base)
        return await self._core.store.ask(request)

    def _push(self, export: Path | None, by: str, force: bool) -> Pushed:
        shared, current = self._shared, self._current()
        latest = next(iter(shared.snapshots()), None)
        behind = latest and (current is None or number_of(latest) > number_of(current))
        if behind and not force:
            raise Conflict(f"the folder has the snapshot {latest}, which was not pulled here; pull, or add --force")
        parent = shared.manifest(current) if current else None
        files, left_out = self._files.put_all(shared, parent.files if parent else {})
        memory = None
        if export:
            with export.open("rb") as file:
                memory = shared.put(file)
        if current and current == latest and parent and (parent.files, parent.memory) == (files, memory):
            return Pushed(current, False, len(files), left_out)
        manifest = Manifest(parent=current, created_at=datetime.now(UTC), by=by, memory=memory, files=files)
        snapshot = shared.publish(number_of(latest) + 1 if latest else 1, manifest)
        self._mark(snapshot)
        return Pushed(snapshot, True, len(files), left_out)

    def _choose(self, wanted: str | None) -> tuple[str, Manifest, Manifest | None]:
        """The snapshot, and the one against which to tell what changed here from what changed there."""
        shared, current = self._shared, self._current()
        if not (snapshots := shared.snapshots()):
            raise NotFound(f"{shared.path} has no snapshot of this {'user' if self._user else 'agent'}")
        number = str(number_of(snapshots[0]))
        found = [it for it in snapshots if (wanted or number) in (it, str(number_of(it)))]
        if not found:
            raise NotFound(unknown("snapshot", wanted or "", snapshots))
        if len(found) > 1:
            raise Conflict(f"{' and '.join(found)} were pushed at once; pull each by its id, and then push")
        if (theirs := shared.manifest(found[0])) is None:
            raise Conflict(f"the snapshot {found[0]} has not arrived whole, so nothing was changed; try again later")
        ours = set(shared.lineage(current))
        base = current if found[0] in ours else next((it for it in shared.lineage(found[0]) if it in ours), None)
        return found[0], theirs, shared.manifest(base) if base else None

    def _staged(self, memory: Blob | None, snapshot: str, scratch: Path) -> str | None:
        if memory is None or self._user:
            return None
        staged = scratch / f"{memory.sha256}.rows"
        if not staged.exists():
            stage(self._shared.fetch(memory, scratch), f"the memory of {snapshot}", staged, self._core.secrets.encode)
        return str(staged)

    def _make(self, changes: list[Change], fetched: Path, snapshot: str) -> None:
        for change in changes:
            self._files.make(change, fetched)
        self._mark(snapshot)

    def _current(self) -> str | None:
        return self._marker.read_text() if self._marker.exists() else None

    def _mark(self, snapshot: str) -> None:
        with disk.folder(self._marker.parent, ".", create=True) as folder:
            disk.replace(folder, self._marker.name, snapshot.encode())


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Conflict as clash:
        raise Conflict(f"{clash}, so nothing was pulled; --force takes the snapshot's in place of yours") from None
