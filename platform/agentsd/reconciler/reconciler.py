"""Plans against the applied revision, and applies plans."""

import asyncio
import logging
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Protocol

from msgspec.structs import replace

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.project import Compiled
from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import AgentsdError, Conflict, Failure, InvalidInput
from agentsd.contracts.secrets import SecretSource
from agentsd.contracts.values import digest
from agentsd.engines.deployments import Deployment
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.files import FOLDERS, LOCK_FILE
from agentsd.manifests.lock import Lock
from agentsd.reconciler import claims, documents, git, identities
from agentsd.reconciler.changes import renames
from agentsd.reconciler.impact import live_impact
from agentsd.reconciler.plan import Plan, Target, compare
from agentsd.reconciler.project import OnRead, Project
from agentsd.store.folder import StateFolder
from agentsd.store.revisions import AddRevision, RevisionRecord, StoredRevision, moved_on
from agentsd.store.store import Store
from agentsd.tools.library import BUILTIN_SPECS
from agentsd.tools.toolbox import ToolSources

_log = logging.getLogger("agentsd.apply")

_REVIEWED = ("changes", "documents", "resources", "packs", "widens", "permissions", "permissions_digest")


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

    async def plan(self, lock: Lock | None = None, on_read: OnRead | None = None) -> Plan:
        """What applying the files would change."""
        compiling = asyncio.to_thread(self.project.compile, lock, on_read)
        compiled, live = await asyncio.gather(compiling, self._state.live())
        before, known = (live.revision, live.identities) if live else (Revision({}), {})
        after = claims.with_known_tools(compiled, before)
        _refuse_to_delete_every_agent(before, after)
        names = identities.carry_over(known, before, after, live.number + 1 if live else 1)
        contents = await asyncio.to_thread(documents.read_contents, self.project.root, compiled.contents, before, after)
        target = Target(content=after.to_json(), identities=names, includes=compiled.includes, contents=contents)
        return _with_findings(await self._against_live(live, after, target, compiled.stale_toolsets), compiled)

    async def plan_exactly(self) -> Plan:
        """Like `plan`, but where the lock is stale it runs the toolsets' code to learn their tools."""
        plan = await self.plan()
        return (await self.with_true_tools(plan))[0] if plan.stale_toolsets else plan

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

    async def _against_live(
        self, live: Deployment | None, after: Revision, target: Target, stale: Collection[str] = ()
    ) -> Plan:
        before, known = (live.revision, live.identities) if live else (Revision({}), {})
        renamed = identities.renames_between(known, before, target.identities, after)
        unsure = claims.new_code(before, after).intersection(stale)
        plan = await asyncio.to_thread(
            compare, before, after, renamed, self.project.environment, live.number if live else 0, unsure
        )
        missing = {name: users for name, users in after.secret_names().items() if not self._has_secret(name)}
        impact = replace(plan.impact, missing_secrets=missing)
        if live and plan.changes:
            catalog, rules_differ = Catalog(after, BUILTIN_SPECS), any(entry.tool for entry in plan.permissions)
            impact = await live_impact(
                impact, self._state.store, live, catalog, target.identities, narrows=rules_differ
            )
        return replace(plan, impact=impact, target=replace(target, project=live.record.project if live else None))

    def _has_secret(self, name: str) -> bool:
        with suppress(Failure):
            return bool(self._secrets.get(name))
        return False

    async def reopened(self, saved: Plan) -> Plan:
        """A plan from a file, worked out again from the revision that it holds, so that it shows what it would do."""
        target, live = target_of(saved), await self._state.live()
        self._check_base(saved, target, live)
        try:
            plan = await self._against_live(live, Revision.from_json(target.content), target, saved.stale_toolsets)
        except (AttributeError, LookupError, TypeError, ValueError) as error:  # no compiler has checked this one
            raise InvalidInput(f"this plan's revision is damaged ({error!r}); write one with `plan --out`") from None
        if any(digest(getattr(plan, it)) != digest(getattr(saved, it)) for it in _REVIEWED):
            raise InvalidInput("this plan does not describe the revision that it holds; write one with `plan --out`")
        return replace(plan, target=target, warnings=saved.warnings, stale_toolsets=saved.stale_toolsets)

    async def pinned(self, plan: Plan, source: git.Source | None = None) -> Plan:
        """The plan, tied to this state and to the commit that it was made from, so that it can be applied later."""
        target = target_of(plan)
        paths = [*FOLDERS, *(path for path in target.includes if path != LOCK_FILE)]
        paths += [document.path for document in plan.documents]
        source = target.source or source or await asyncio.to_thread(git.source_of, self.project.root, paths)
        return replace(
            plan, target=replace(target, source=source, project=target.project or self._state.folder.project_id())
        )

    async def lock(self) -> tuple[Lock, bool]:
        """Run the toolsets' code and write what tools it makes. Also says whether the file changed.

        Nothing is written if the project would have errors even with the new lock.
        """
        lock = await self.project.lock(await asyncio.to_thread(self.project.draft), self._sources)
        await asyncio.to_thread(self.project.compile, lock)
        return lock, self.project.save_lock(lock)

    async def apply(self, plan: Plan, *, by: str, how: str, force: bool) -> RevisionRecord | None:
        """Make the plan's revision live, wholly or not at all. None if it changes nothing."""
        plan = await self.pinned(plan)
        target, live = target_of(plan), await self._state.live()
        self._check_base(plan, target, live)
        if target.rollback_to is not None:
            return await self._commit(plan, target, live, by, f"rollback to {target.rollback_to}")
        if live and plan.changes and not force:
            await self._refuse_older(target.source or git.Source(), live.record)
        plan, lock = await self.with_true_tools(plan)
        record = await self._commit(plan, target, live, by, how)
        if plan.stale_toolsets or any((it.action, it.kind) == ("delete", "Toolset") for it in plan.changes):
            try:
                self.project.save_lock(lock)
            except AgentsdError as error:  # the files may be read-only, and the revision is whole without it
                _log.warning("%s", error)
        return record

    async def _commit(
        self, plan: Plan, target: Target, live: Deployment | None, by: str, how: str
    ) -> RevisionRecord | None:
        if not plan.changes:
            return None
        source = target.source or git.Source()
        record = RevisionRecord(
            number=live.number + 1 if live else 1,
            digest=plan.digest,
            project=target.project or "",
            environment=plan.environment,
            applied_at=datetime.now(UTC),
            applied_by=by,
            how=how,
            commit=source.commit,
            committed_at=source.committed_at,
            dirty=source.dirty,
            summary=", ".join(f"{count} {action}d" for action, count in plan.counts.items()),
        )
        if target.rollback_to is None:
            await documents.keep_contents(self._state.store, [*plan.documents, *plan.resources], target.contents)
        stored = StoredRevision(record, target.identities, target.includes, target_of(plan).content)
        await self._state.store.ask(AddRevision(stored))
        return record

    def _check_base(self, plan: Plan, target: Target, live: Deployment | None) -> None:
        if plan.environment != self.project.environment:
            raise Conflict(
                f"this plan is for the environment '{plan.environment}', not '{self.project.environment}'; "
                f"add --env {plan.environment}"
            )
        if target.project != (live.record.project if live else self._state.folder.project_id()):
            raise Conflict("this plan was made for another project's state, so nothing was changed")
        if live and plan.base != live.number:
            raise moved_on(live.record)
        if plan.base and not live:
            raise Conflict(f"this plan follows revision {plan.base}, which this state does not have")

    async def with_true_tools(self, plan: Plan) -> tuple[Plan, Lock]:
        """The plan with the tools that the code itself makes. This runs whatever code is not live already."""
        content, live = target_of(plan).content, await self._state.live()
        planned = await asyncio.to_thread(Revision.from_json, content)
        lock = await self.project.lock(planned, self._sources, claims.proven(live.revision, planned) if live else ())
        for name, locked in lock.toolsets.items():
            claimed = planned.toolsets.resources[name].tools
            if name not in plan.stale_toolsets and digest(claimed) != digest({it.name: it for it in locked.tools}):
                raise Conflict(
                    f"{LOCK_FILE} lists other tools than the code of the Toolset '{name}' makes, so nothing was "
                    "changed; run `platform tools lock`, and review the plan again"
                )
        if not plan.stale_toolsets:
            return plan, lock
        fresh = await self.plan(lock)
        if (live := await self._state.live()) and live.number != plan.base:
            raise moved_on(live.record)
        if claims.authored(Revision.from_json(target_of(fresh).content)) != claims.authored(planned):
            raise Conflict(f"the files have changed since this plan was made with a stale {LOCK_FILE}; plan again")
        return replace(fresh, stale_toolsets=plan.stale_toolsets), lock

    async def _refuse_older(self, ours: git.Source, live: RevisionRecord) -> None:
        if await asyncio.to_thread(git.is_older, self.project.root, ours, git.Source(live.commit, live.committed_at)):
            raise Conflict(
                f"the commit {ours.commit:.10} is older than {live.commit:.10}, which revision {live.number} was "
                "applied from; pull first, or add --force"
            )


def plan_against(project: Project, ref: str) -> Plan:
    """How the files differ from a git commit. It needs no state, and cannot be applied."""
    with git.checked_out(project.root, ref) as copy:
        before = project.earlier(copy)
    compiled = project.compile()
    after = claims.with_known_tools(compiled, before)
    _refuse_to_delete_every_agent(before, after)
    plan = compare(before, after, renames(before, after), project.environment, None, compiled.stale_toolsets)
    return _with_findings(plan, compiled)


def target_of(plan: Plan) -> Target:
    if plan.target is None:
        raise InvalidInput("a plan against a git commit is for review, and cannot be saved or applied")
    return plan.target


def _with_findings(plan: Plan, compiled: Compiled) -> Plan:
    return replace(plan, warnings=compiled.warnings, stale_toolsets=compiled.stale_toolsets)


def _refuse_to_delete_every_agent(before: Revision, after: Revision) -> None:
    if before.agents and not after.agents:
        message = "the project has no Agent left: is this folder missing or empty?"
        raise ProjectError([Diagnostic(file=FOLDERS[0], message=message, hint="a plan never deletes every agent")])
