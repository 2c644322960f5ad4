"""Planning, applying, and the history of what was applied."""

import asyncio
import time
from collections.abc import Sequence

from agentsd.compiler.revision import Revision
from agentsd.engines.deployments import Deployment
from agentsd.manifests.lock import Lock
from agentsd.reconciler.audit import Audit, exposures, unused_rules
from agentsd.reconciler.identities import renames_between
from agentsd.reconciler.plan import Plan, compare
from agentsd.reconciler.reconciler import Reconciler
from agentsd.service.core import Core
from agentsd.service.who import whoami
from agentsd.store.revisions import ListRevisions, RevisionRecord
from agentsd.store.timeline import RulesUsed


class Revisions:
    def __init__(self, core: Core) -> None:
        self._core = core
        self.reconciler = Reconciler(core.project, core, core.secrets, core.sources)

    async def plan(self, *, against: str | None = None) -> Plan:
        return await (self.reconciler.plan() if against is None else self.reconciler.plan_against(against))

    async def saved(self, plan: Plan) -> str:
        """The plan as the text of a plan file, which `load` reads."""
        return (await self.reconciler.pinned(plan)).to_json()

    async def load(self, text: str | bytes) -> Plan:
        """The plan in a plan file. It is refused if the state has moved, or is another project's."""
        return await self.reconciler.reopened(Plan.from_json(text))

    async def plan_exactly(self) -> Plan:
        """Like `plan`, but where the lock is stale it runs the toolsets' code to learn their tools."""
        plan = await self.plan()
        return (await self.reconciler.with_true_tools(plan))[0] if plan.stale_toolsets else plan

    async def apply(self, plan: Plan, *, force: bool = False, by: str | None = None) -> RevisionRecord | None:
        return await self.reconciler.apply(plan, by=by or whoami(), how="apply", force=force)

    async def plan_rollback(self, number: int) -> Plan:
        """A plan whose revision has the content of an earlier one."""
        return await self.reconciler.plan_rollback(await self._core.current(), await self.get(number))

    async def lock(self) -> tuple[Lock, bool]:
        """Refresh `platform.lock`, which runs the toolsets' code. Also says whether it changed."""
        return await self.reconciler.lock()

    async def history(self, limit: int = 50) -> Sequence[RevisionRecord]:
        """The newest first."""
        return await self._core.store.ask(ListRevisions(limit)) if await self._core.live() else []

    async def get(self, number: int | None = None) -> Deployment:
        live = await self._core.current()
        return live if number is None else await self._core.deployments.numbered(number)

    async def difference(self, base: int, number: int) -> Plan:
        """What changed between two revisions. Revision 0 is the empty project."""
        after, before = await self.get(number), await self.get(base) if base else None
        old, known = (before.revision, before.identities) if before else (Revision({}), {})
        renamed = renames_between(known, old, after.identities, after.revision)
        return await asyncio.to_thread(compare, old, after.revision, renamed, after.record.environment, base)

    async def audit(self, days: float = 30) -> Audit:
        live = await self._core.current()
        unused = unused_rules(live, await self._core.store.ask(RulesUsed()), time.time() - days * 86400)
        return Audit(live.number, days, list(unused), list(exposures(live.catalog)))
