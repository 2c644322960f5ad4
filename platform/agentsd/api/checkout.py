"""The facades of a server elsewhere that also work on the project's files here."""

import asyncio
import logging
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec.structs import replace

from agentsd.api.connection import Connection
from agentsd.api.facades import Remote
from agentsd.contracts.errors import AgentsdError
from agentsd.manifests.files import FOLDERS
from agentsd.manifests.lock import Lock
from agentsd.reconciler.claims import authored
from agentsd.reconciler.plan import Plan
from agentsd.reconciler.project import Project
from agentsd.reconciler.reconciler import plan_against, target_of
from agentsd.reconciler.uploads import Upload, pack
from agentsd.store.revisions import RevisionRecord

if TYPE_CHECKING:
    from agentsd.service.applied import Fingerprint, Status

_log = logging.getLogger("agentsd.client")


class RemoteApplied(Remote):
    def __init__(self, connection: Connection, root: Path, environment: str | None) -> None:
        super().__init__(connection, "applied")
        self._root = root
        self._environment = environment
        self._is_here = any((root / folder).exists() for folder in FOLDERS)

    async def project(self) -> Project:
        """The files here, in the server's environment unless one was chosen."""
        return Project(self._root, self._environment or (await self.fingerprint()).environment)

    async def files(self) -> Literal["applied", "changed", "invalid"]:
        """With no project here, there is nothing that could differ."""
        if not self._is_here:
            return "applied"
        live: Fingerprint = await self.fingerprint()
        try:
            compiled = await asyncio.to_thread(Project(self._root, live.environment).compile)
        except AgentsdError:
            return "invalid"
        ours = compiled.revision
        same = authored(ours) == live.authored if compiled.stale_toolsets else ours.digest == live.digest
        return "applied" if same else "changed"

    async def status(self) -> "Status":
        found: Status = await self._operation("status")()
        return replace(found, files=await self.files()) if self._is_here else found


class RemoteRevisions(Remote):
    def __init__(self, connection: Connection, applied: RemoteApplied) -> None:
        super().__init__(connection, "revisions")
        self._applied = applied

    async def plan(self, *, against: str | None = None) -> Plan:
        if against is not None:
            return await asyncio.to_thread(plan_against, await self._applied.project(), against)
        plan: Plan = await self.plan_upload(await self._upload())
        return plan

    async def plan_exactly(self) -> Plan:
        plan: Plan = await self.plan_upload(await self._upload(), exactly=True)
        return plan

    async def saved(self, plan: Plan) -> str:
        target_of(plan)
        return plan.to_json()

    async def load(self, text: str | bytes) -> Plan:
        plan: Plan = await self.review(Plan.from_json(text))
        return plan

    async def apply(self, plan: Plan, *, force: bool = False) -> RevisionRecord | None:
        project = await self._upload() if plan.stale_toolsets else None
        outcome = await self.apply_upload(plan, project, force=force)
        if outcome.lock and plan.stale_toolsets:
            try:
                (await self._applied.project()).save_lock(outcome.lock)
            except AgentsdError as error:  # the revision is whole without it
                _log.warning("%s", error)
        record: RevisionRecord | None = outcome.revision
        return record

    async def lock(self) -> tuple[Lock, bool]:
        """The files go unchecked, since they may name tools that only the new lock has."""
        project = await self._applied.project()
        lock: Lock = await self.lock_upload(await asyncio.to_thread(pack, project, checked=False))
        return lock, project.save_lock(lock)

    async def _upload(self) -> Upload:
        return await asyncio.to_thread(pack, await self._applied.project())
