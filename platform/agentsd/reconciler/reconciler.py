"""Plans against the applied revision, and applies plans."""

import asyncio
from datetime import UTC, datetime
from typing import Protocol

from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.project import Compiled
from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import digest
from agentsd.engines.deployments import Deployment
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.files import FOLDERS, LOCK_FILE
from agentsd.manifests.lock import Lock
from agentsd.reconciler import git, identities
from agentsd.reconciler.changes import renames
from agentsd.reconciler.impact import live_impact
from agentsd.reconciler.plan import Plan, Target, compare
from agentsd.reconciler.project import Project
from agentsd.store.folder import StateFolder
from agentsd.store.revisions import AddRevision, RevisionRecord, StoredRevision, moved_on
from agentsd.store.store import Store
from agentsd.tools.toolbox import BUILTIN_SPECS, ToolSources


class State(Protocol):
    """The project's state. The store is opened, and made, only when it is first used."""

    @property
    def folder(self) -> StateFolder: ...

    @property
    def store(self) -> Store: ...

    async def live(self) -> Deployment | None: ...


class Reconciler:
    def __init__(self, project: Project, state: State, secrets: SecretSource, sources: ToolSources) -> None:
        self.project = project
        self._state = state
        self._secrets = secrets
        self._sources = sources

    async def plan(self, lock: Lock | None = None) -> Plan:
        """What applying the files would change."""
        compiled, live = await asyncio.gather(asyncio.to_thread(self.project.compile, lock), self._state.live())
        before, known = (live.revision, live.identities) if live else (Revision({}), {})
        _refuse_to_delete_every_agent(before, compiled.revision)
        names = identities.carry_over(known, before, compiled.revision, live.number + 1 if live else 1)
        target = Target(content=compiled.revision.to_json(), identities=names, includes=compiled.includes)
        return _with_findings(await self._against_live(live, compiled.revision, target), compiled)

    async def plan_against(self, ref: str) -> Plan:
        """How the files differ from a git commit. It needs no state, and cannot be applied."""

        def work() -> Plan:
            with git.checked_out(self.project.root, ref) as copy:
                before = self.project.earlier(copy)
            compiled = self.project.compile()
            _refuse_to_delete_every_agent(before, compiled.revision)
            plan = compare(
                before, compiled.revision, renames(before, compiled.revision), self.project.environment, None
            )
            return _with_findings(plan, compiled)

        return await asyncio.to_thread(work)

    async def plan_rollback(self, live: Deployment, earlier: Deployment) -> Plan:
        record = earlier.record
        target = Target(
            content=earlier.revision.to_json(),
            identities=identities.restore(live.identities, earlier.identities, earlier.revision, live.number + 1),
            includes=earlier.includes,
            source=git.Source(record.commit, record.committed_at, record.dirty),
            rollback_to=earlier.number,
        )
        return await self._against_live(live, earlier.revision, target)

    async def _against_live(self, live: Deployment | None, after: Revision, target: Target) -> Plan:
        before, known = (live.revision, live.identities) if live else (Revision({}), {})
        renamed = identities.renames_between(known, before, target.identities, after)
        plan = await asyncio.to_thread(
            compare, before, after, renamed, self.project.environment, live.number if live else 0
        )
        missing = {name: users for name, users in after.secret_names().items() if not self._secrets.get(name)}
        impact = replace(plan.impact, missing_secrets=missing)
        if live and plan.changes:
            catalog, rules_differ = Catalog(after, BUILTIN_SPECS), any(entry.tool for entry in plan.permissions)
            impact = await live_impact(
                impact, self._state.store, live, catalog, target.identities, narrows=rules_differ
            )
        return replace(plan, impact=impact, target=replace(target, project=live.record.project if live else None))

    async def pinned(self, plan: Plan) -> Plan:
        """The plan, tied to this state and to the commit that it was made from, so that it can be applied later."""
        target = _target(plan)
        paths = [*FOLDERS, *(path for path in target.includes if path != LOCK_FILE)]
        source = target.source or await asyncio.to_thread(git.source_of, self.project.root, paths)
        return replace(
            plan, target=replace(target, source=source, project=target.project or self._state.folder.project_id())
        )

    async def lock(self) -> tuple[Lock, bool]:
        """Run the toolsets' code and write what tools it makes. Also says whether the file changed."""
        lock = await self.project.lock(await asyncio.to_thread(self.project.draft), self._sources)
        return lock, self.project.save_lock(lock)

    async def apply(self, plan: Plan, *, by: str, how: str, force: bool) -> RevisionRecord | None:
        """Make the plan's revision live, wholly or not at all. None if it changes nothing."""
        plan = await self.pinned(plan)
        target, live = _target(plan), await self._state.live()
        self._check_base(plan, target, live)
        if target.rollback_to is None:
            plan = await self._with_true_tools(plan)
        if not plan.changes:
            return None
        source = target.source or git.Source()
        if live and not force and target.rollback_to is None:
            await self._refuse_older(source, live.record)
        record = RevisionRecord(
            number=live.number + 1 if live else 1,
            digest=plan.digest,
            project=target.project or "",
            environment=plan.environment,
            applied_at=datetime.now(UTC),
            applied_by=by,
            how=how if target.rollback_to is None else f"rollback to {target.rollback_to}",
            commit=source.commit,
            committed_at=source.committed_at,
            dirty=source.dirty,
            summary=", ".join(f"{count} {action}d" for action, count in plan.counts.items()),
        )
        stored = StoredRevision(record, target.identities, target.includes, _target(plan).content)
        await self._state.store.ask(AddRevision(stored))
        return record

    def _check_base(self, plan: Plan, target: Target, live: Deployment | None) -> None:
        if target.project != (live.record.project if live else self._state.folder.project_id()):
            raise Conflict("this plan was made for another project's state, so nothing was changed")
        if plan.environment != self.project.environment:
            raise Conflict(f"this plan is for the environment '{plan.environment}'; add --env {plan.environment}")
        if live and plan.base != live.number:
            raise moved_on(live.record)
        if plan.base and not live:
            raise Conflict(f"this plan follows revision {plan.base}, which this state does not have")

    async def _with_true_tools(self, plan: Plan) -> Plan:
        """The lock is only a claim about the code. What is applied is what the code itself makes."""
        planned = Revision.from_json(_target(plan).content)
        lock = await self.project.lock(planned, self._sources)
        claimed = {name: list(it.tools.values()) for name, it in planned.toolsets.resources.items()}
        if not plan.stale_toolsets and digest(claimed) == digest(
            {name: it.tools for name, it in lock.toolsets.items()}
        ):
            return plan
        if not plan.stale_toolsets:
            raise Conflict(f"{LOCK_FILE} does not describe the tools' code; run `platform tools lock` and plan again")
        fresh = await self.plan(lock)
        if fresh.base != plan.base or _authored(Revision.from_json(_target(fresh).content)) != _authored(planned):
            raise Conflict("the files or the state have changed since this plan was made; plan again")
        self.project.save_lock(lock)
        return fresh

    async def _refuse_older(self, ours: git.Source, live: RevisionRecord) -> None:
        if await asyncio.to_thread(git.is_older, self.project.root, ours, git.Source(live.commit, live.committed_at)):
            raise Conflict(
                f"the commit {ours.commit:.10} is older than {live.commit:.10}, which revision {live.number} was "
                "applied from; pull first, or add --force"
            )


def _target(plan: Plan) -> Target:
    if plan.target is None:
        raise InvalidInput("a plan against a git commit is for review, and cannot be saved or applied")
    return plan.target


def _with_findings(plan: Plan, compiled: Compiled) -> Plan:
    return replace(plan, warnings=compiled.warnings, stale_toolsets=compiled.stale_toolsets)


def _authored(revision: Revision) -> str:
    return digest({key: replace(resource, tools={}) for key, resource in revision.resources.items()})


def _refuse_to_delete_every_agent(before: Revision, after: Revision) -> None:
    if before.agents and not after.agents:
        message = "the project has no Agent left: is this folder missing or empty?"
        raise ProjectError([Diagnostic(file=FOLDERS[0], message=message, hint="a plan never deletes every agent")])
