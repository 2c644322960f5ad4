"""Moving what an agent has: to a file and back, to another agent, and to other machines.

All but `copy` take paths on this machine.
"""

import asyncio
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from agentsd.contracts.errors import Failure, InvalidInput, NotFound, unknown
from agentsd.memory.importing import stage
from agentsd.service.core import Core
from agentsd.service.who import whoami
from agentsd.service.whole_files import writing_whole
from agentsd.service.workspaces import Exchange, Pulled, Pushed, Snapshot
from agentsd.store.cloning import Clone, Cloned
from agentsd.store.exports import ExportMemory
from agentsd.store.imports import Imported, ImportMemory
from agentsd.store.values import ListSpaces
from agentsd.tools.gate import Gate


class Exported(Struct, frozen=True):
    file: str
    records: int
    spaces: tuple[str, ...]
    """The shared spaces that it holds."""


class Transfer:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def export_memory(self, agent: str, file: str | os.PathLike[str], *, force: bool = False) -> Exported:
        """Write an agent's values, threads, items and graphs for all its users, and the shared spaces it may use."""
        identity, live = await self._core.identity(agent), await self._core.current()
        tools = [it for it in live.granted(agent) if it.startswith("shared.")] if agent in live.revision.agents else []
        gates = [live.gate((identity,), tool, live) for tool in tools]
        spaces = tuple(it for it in await self._core.store.ask(ListSpaces()) if any(_opens(gate, it) for gate in gates))
        async with writing_whole(file, "memory.jsonl", self._core.folder, force=force) as draft:
            records = await self._core.store.ask(ExportMemory(identity, str(draft), spaces))
        return Exported(str(Path(file).absolute()), records, spaces)

    async def import_memory(self, agent: str, file: str | os.PathLike[str], *, replace: bool = False) -> Imported:
        """Add an export to an agent's memory, where the newer of two stays, or `replace` all that it remembers."""
        identity = await self._living(agent)
        if not Path(file).exists():
            raise NotFound(f"there is no file {file}")
        with self._core.folder.scratch() as scratch:
            return await self._core.store.ask(await self._importing(identity, Path(file), scratch, replace))

    async def copy(self, source: str, target: str, *, replace: bool = False) -> Cloned:
        """Give an agent another's memory, as an import does, and a copy of its timeline."""
        theirs, identity = await self._core.identity(source), await self._living(target)
        if theirs == identity:
            raise InvalidInput("the source and the target are the same agent")
        with self._core.folder.scratch() as scratch:
            export = Path(scratch, "memory.jsonl")
            await self._core.store.ask(ExportMemory(theirs, str(export)))
            return await self._core.store.ask(Clone(theirs, await self._importing(identity, export, scratch, replace)))

    async def push(
        self, agent: str, folder: str | os.PathLike[str], *, user: str | None = None, force: bool = False
    ) -> Pushed:
        """Add a snapshot of an agent's workspace and memory, or of one user's own files, to a shared folder."""
        return await (await self._exchange(agent, user, folder)).push(force=force)

    async def pull(
        self,
        agent: str,
        folder: str | os.PathLike[str],
        snapshot: str | None = None,
        *,
        user: str | None = None,
        force: bool = False,
    ) -> Pulled:
        """Take over what changed in a snapshot, by default the latest. It refuses if the same changed here."""
        return await (await self._exchange(agent, user, folder)).pull(snapshot, force=force)

    async def snapshots(
        self, agent: str, folder: str | os.PathLike[str], *, user: str | None = None, limit: int = 20
    ) -> Sequence[Snapshot]:
        """An agent's snapshots in a shared folder, the newest first."""
        return await asyncio.to_thread((await self._exchange(agent, user, folder)).snapshots, limit)

    async def _exchange(self, agent: str, user: str | None, folder: str | os.PathLike[str]) -> Exchange:
        return Exchange(self._core, await self._core.current(), agent, user, Path(folder))

    async def _importing(self, identity: str, export: Path, scratch: str, replace: bool) -> ImportMemory:
        staged = Path(scratch, "rows")
        await asyncio.to_thread(stage, export, str(export), staged, self._core.secrets.encode, spaces=True)
        return ImportMemory(identity, str(staged), "replace" if replace else "newer", whoami())

    async def _living(self, agent: str) -> str:
        live = await self._core.current()
        if agent not in live.revision.agents:
            raise NotFound(unknown("agent", agent, live.revision.agents, "a new agent must be applied first"))
        return live.identity(agent)


def _opens(gate: Gate, space: str) -> bool:
    try:
        gate.clear({"space": space})
    except Failure:
        return False
    return True
