"""Planning, applying, and the history of what was applied."""

import asyncio
import time
from collections.abc import Sequence

from msgspec import Struct

from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.manifests.files import LOCK_FILE
from agentsd.manifests.lock import Lock
from agentsd.reconciler.audit import Audit, exposures, unused_rules
from agentsd.reconciler.identities import renames_between
from agentsd.reconciler.plan import Plan, compare
from agentsd.reconciler.project import Project
from agentsd.reconciler.reconciler import Reconciler, plan_against
from agentsd.reconciler.uploads import Upload, unpacked
from agentsd.service.core import Core
from agentsd.service.reports import length_of
from agentsd.service.who import whoami
from agentsd.store.revisions import ListRevisions, RevisionRecord
from agentsd.store.timeline import RulesUsed


class Shown(Struct, frozen=True):
    """A revision: where it came from, what it changed, and all that it holds."""

    record: RevisionRecord
    difference: Plan
    manifests: list[JsonObject]


class Outcome(Struct, frozen=True):
    """What came of applying a plan: the new revision, unless it changed nothing, and any new platform.lock."""

    revision: RevisionRecord | None
    lock: Lock | None


class Revisions:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.reconciler = self._reconciler_of(core.project)

    def _reconciler_of(self, project: Project) -> Reconciler:
        return Reconciler(project, self._core, self._core.secrets, self._core.sources)

    async def plan(self, *, against: str | None = None) -> Plan:
        if against is None:
            return await self.reconciler.plan()
        return await asyncio.to_thread(plan_against, self._core.project, against)

    async def saved(self, plan: Plan) -> str:
        """The plan as the text of a plan file, which `load` reads."""
        return (await self.reconciler.pinned(plan)).to_json()

    async def load(self, text: str | bytes) -> Plan:
        """The plan in a plan file. It is refused if the state has moved, or is another project's."""
        return await self.reconciler.reopened(Plan.from_json(text))

    async def plan_exactly(self) -> Plan:
        """Like `plan`, but where the lock is stale it runs the toolsets' code to learn their tools."""
        return await self.reconciler.plan_exactly()

    async def apply(self, plan: Plan, *, force: bool = False, by: str | None = None) -> RevisionRecord | None:
        return await self.reconciler.apply(plan, by=by or whoami(), how="apply", force=force)

    async def plan_upload(self, project: Upload, *, exactly: bool = False) -> Plan:
        """What applying the files of a project would change.

        It runs none of their code, unless `exactly` is set and platform.lock is stale.
        """
        async with unpacked(project, self._core.project.environment) as files:
            reconciler = self._reconciler_of(files)
            plan = await (reconciler.plan_exactly() if exactly else reconciler.plan())
            return await reconciler.pinned(plan, project.source)

    async def review(self, plan: Plan) -> Plan:
        """A plan that was made earlier, worked out again. It is refused if it was edited or the state has moved."""
        return await self.load(await asyncio.to_thread(plan.to_json))

    async def apply_upload(self, plan: Plan, project: Upload | None = None, *, force: bool = False) -> Outcome:
        """Make live the very revision that a plan holds, unless the state has moved since the plan was made.

        A plan with `stale_toolsets` needs its `project` again. `force` applies even a commit older than the live one.
        """
        plan = await self.review(plan)
        if plan.stale_toolsets and project is None:
            raise InvalidInput(f"this plan was made with a stale {LOCK_FILE}, so send its `project` with it")
        async with unpacked(project or Upload({}), self._core.project.environment) as files:
            record = await self._reconciler_of(files).apply(plan, by=whoami(), how="apply", force=force)
            return Outcome(record, files.new_lock)

    async def rollback(self, number: int) -> RevisionRecord | None:
        """Apply a new revision with the content of an earlier one. Nothing, if that is what is applied."""
        return await self.apply(await self.plan_rollback(number))

    async def plan_rollback(self, number: int) -> Plan:
        """A plan whose revision has the content of an earlier one."""
        return await self.reconciler.plan_rollback(await self._core.current(), await self.get(number))

    async def lock(self) -> tuple[Lock, bool]:
        """Refresh `platform.lock`, which runs the toolsets' code. Also says whether it changed."""
        return await self.reconciler.lock()

    async def lock_upload(self, project: Upload) -> Lock:
        """The platform.lock for the files of a project. It runs their code, and pins what harnesses registered here."""
        async with unpacked(project, self._core.project.environment) as files:
            return (await self._reconciler_of(files).lock())[0]

    async def history(self, limit: int = 50, *, before: int | None = None) -> Sequence[RevisionRecord]:
        """The revisions, newest first. `before` is the number of the last of the page before."""
        if not (live := await self._core.live()):
            return []
        newer = 0 if before is None else max(0, live.number + 1 - before)
        records = await self._core.store.ask(ListRevisions(newer + limit))
        return [record for record in records if before is None or record.number < before][:limit]

    async def show(self, number: int, *, against: int | None = None) -> Shown:
        """A revision, and how it differs from the one before it, or else from `against`. 0 is the empty project."""
        shown = await self.get(number)
        difference = await self.difference(number - 1 if against is None else against, number)
        return Shown(shown.record, difference, [resource.spec for resource in shown.revision.resources.values()])

    async def get(self, number: int | None = None) -> Deployment:
        live = await self._core.current()
        return live if number is None else await self._core.deployments.numbered(number)

    async def difference(self, base: int, number: int) -> Plan:
        """What changed between two revisions. Revision 0 is the empty project."""
        after, before = await self.get(number), await self.get(base) if base else None
        old, known = (before.revision, before.identities) if before else (Revision({}), {})
        renamed = renames_between(known, old, after.identities, after.revision)
        return await asyncio.to_thread(compare, old, after.revision, renamed, after.record.environment, base)

    async def audit(self, *, since: str | float = "30d") -> Audit:
        """The rules that no call has used in that long, and the ways from outside input to an unapproved write."""
        start, live = time.time() - length_of(since, "since"), await self._core.current()
        unused = unused_rules(live, await self._core.store.ask(RulesUsed()), start)
        return await asyncio.to_thread(lambda: Audit(live.number, list(unused), list(exposures(live.catalog))))
