"""Looking after the state: checks, retention, backups and restores."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path

from msgspec import Struct

from agentsd.contracts.errors import AgentsdError, Conflict, InvalidInput, NotFound, StoreError, Unwritable
from agentsd.service.core import Core
from agentsd.service.doctor import Check, examine
from agentsd.service.reserve import Reserve
from agentsd.service.retention import Removed, collect
from agentsd.service.revisions import Revisions
from agentsd.service.who import whoami
from agentsd.service.whole_files import writing_whole
from agentsd.store import backed_artifacts
from agentsd.store.folder import StateFolder
from agentsd.store.restore import Contents, ReplaceStore, prepare
from agentsd.store.snapshots import SNAPSHOT, CopyStore

LEFT_OUT = ("workspaces", ".env", "stored secrets", "the API token")


class Backup(Struct, frozen=True):
    file: str
    bytes: int
    left_out: tuple[str, ...] = LEFT_OUT


class Restored(Struct, frozen=True):
    backup: Contents
    revision: int
    """The one that is now applied. It has the content of the backup's."""
    replaced: str | None
    """Where the store that was there before is kept."""


class Upkeep:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def doctor(self) -> Sequence[Check]:
        """Check the project, its state and its secrets. Nothing is contacted, and none of its code is run."""
        return await examine(self._core)

    async def gc(self, older_than: str | float | None = None) -> Removed:
        """Remove old runs and events, and whatever has expired."""
        Reserve(self._core.folder).release_if_needed()
        try:
            return await collect(self._core, older_than)
        except Unwritable as error:
            raise Unwritable(f"{error}. Removing runs takes some room too: free some, and try again") from None

    async def backup(self, file: str | os.PathLike[str], *, force: bool = False) -> Backup:
        """Write the store as it is at one moment, with the artifacts. The file gets its name only when it is whole."""
        await self._core.applied()
        try:
            async with writing_whole(file, SNAPSHOT, self._core.folder, force=force) as draft:
                await self._core.store.ask(CopyStore(str(draft.parent)))
                await asyncio.to_thread(backed_artifacts.pack, self._core.folder.artifacts, draft)
        except StoreError as error:
            raise StoreError(f"no backup was written: {error}") from None
        target = Path(file).absolute()
        return Backup(str(target), target.stat().st_size)

    async def restore(
        self, file: str | os.PathLike[str], confirm: Callable[[Contents], Awaitable[bool]] | None = None
    ) -> Restored:
        """Check a backup, ask `confirm`, and make it the store. None of its unfinished runs goes on by itself."""
        core, source = self._core, Path(file)
        if not source.is_file():
            raise NotFound(f"there is no file {file}")
        if core.folder.database.exists() and source.samefile(core.folder.database):
            raise InvalidInput(f"{file} is the store itself")
        with core.folder.scratch() as draft:
            contents = await asyncio.to_thread(prepare, source, StateFolder(Path(draft)))
            if (theirs := contents.revision.environment) != core.project.environment:
                raise Conflict(f"the backup belongs to the environment '{theirs}'; add --env {theirs}")
            if confirm and not await confirm(contents):
                raise AgentsdError("nothing was changed")
            replaced = await self._replace(ReplaceStore(draft, contents.last_event_at.timestamp(), whoami()))
        revisions = Revisions(core)
        if (await core.current()).record.digest != contents.revision.digest:
            await revisions.apply(await revisions.plan_rollback(contents.revision.number))
        return Restored(contents, (await core.current()).number, replaced)

    async def _replace(self, request: ReplaceStore) -> str | None:
        """A store that does not open has no holder to ask."""
        folder = StateFolder(self._core.folder.path)
        if not folder.holder_lock.acquire():
            return await self._core.store.ask(request)
        try:
            return await asyncio.to_thread(request.run, folder)
        finally:
            folder.holder_lock.release()
