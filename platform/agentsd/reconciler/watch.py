"""Hot reload: each saved edit goes through the same plan as `platform apply`."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Literal

from msgspec import Struct
from watchfiles import awatch

from agentsd.contracts.errors import AgentsdError, Conflict
from agentsd.contracts.waiting import end_tasks, wait_at_most
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import ProjectFiles
from agentsd.reconciler.plan import Plan
from agentsd.reconciler.reconciler import Reconciler, State

_log = logging.getLogger("agentsd.reload")

_QUIET_MS = 10
_LULL = 0.1
_POLL = 1.0
_SETTLING = 2.0


class Reload(Struct, frozen=True):
    """How the files stand to the live revision."""

    state: Literal["current", "held", "invalid"]
    cause: Literal["widens", "deletes", "superseded", "refused", "errors"] | None = None
    reason: str | None = None


class Watcher:
    def __init__(
        self, reconciler: Reconciler, state: State, *, auto_approve: bool, by: str, report: Callable[[Reload], None]
    ) -> None:
        self._reconciler = reconciler
        self._state = state
        self._auto_approve = auto_approve
        self._by = by
        self._report = report
        self._files = ProjectFiles(reconciler.project.root)
        self._seen_revision = 0
        self._wake = asyncio.Event()
        self._touched: set[str] = set()
        self._last: Reload | None = None

    def revision_changed(self) -> None:
        """The look is put off a little: most often this watcher made the change, and runs are waiting for it."""
        asyncio.get_running_loop().call_later(_LULL, self._wake.set)

    async def watch(self) -> None:
        live = await self._state.live()
        # A restart must not undo a rollback.
        await self._reload(may_apply=not (live and live.record.how.startswith("rollback")))
        while True:
            folders = await asyncio.to_thread(self._files.folders)
            listening = asyncio.create_task(self._listen(folders))
            try:
                await self._follow(folders)
            finally:
                await end_tasks([listening])

    async def _listen(self, folders: set[Path]) -> None:
        """Events only say when to look. One that is missed, as on a network file system, is made up for by the poll."""
        changes = awatch(*folders, watch_filter=None, recursive=False, step=_QUIET_MS, debounce=10 * _QUIET_MS)
        self._wake.set()  # for whatever was saved while nothing listened
        try:
            async with aclosing(changes):
                async for batch in changes:
                    self._touched.update(path for _, path in batch)
                    self._wake.set()
        except OSError as error:
            _log.warning("the files are checked each second, since they cannot be watched: %s", error)

    async def _follow(self, folders: set[Path]) -> None:
        """Look at the files now and then, until other folders hold them."""
        edited = False
        while True:
            await wait_at_most(self._wake, _LULL if edited else _POLL)
            # Resolving the folders waits for a lull, so that it does not slow the first runs of a new revision.
            if edited and not self._wake.is_set():
                edited = False
                if await asyncio.to_thread(self._files.folders) != folders:
                    return
            else:
                self._wake.clear()
                edited |= await self._look()

    async def _look(self) -> bool:
        """Reload if the files changed. If only the live revision did, say how they stand to it."""
        edited = not await self._unchanged()
        live = await self._state.live()
        if edited or (live and live.number != self._seen_revision):
            await self._reload(may_apply=edited)
        return edited

    async def _unchanged(self) -> bool:
        touched, self._touched = self._touched, set()
        with suppress(ProjectError):
            return await asyncio.to_thread(self._files.unchanged, touched)
        return False

    async def _reload(self, *, may_apply: bool) -> None:
        live = await self._state.live()
        self._seen_revision = live.number if live else 0
        try:
            outcome = await self._act(await self._reconciler.plan(on_read=self._note), may_apply)
        except ProjectError as error:
            errors = (found for found in error.diagnostics if found.severity == "error")
            outcome = Reload("invalid", "errors", "\n".join(map(str, errors)))
        except Conflict as error:
            outcome = Reload("held", "refused", str(error))
        except AgentsdError as error:
            outcome = Reload("invalid", "errors", str(error))
        if outcome and outcome != self._last:
            self._announce(outcome)

    def _note(self, files: ProjectFiles) -> None:
        self._files = files

    def _announce(self, outcome: Reload) -> None:
        if outcome.state != "current":
            stays = f"revision {self._seen_revision} stays" if self._seen_revision else "nothing is applied"
            _log.warning("the files are %s, and %s: %s", outcome.state, stays, outcome.reason)
        elif self._last:
            _log.info("the files match revision %s again", self._seen_revision)
        self._last = outcome
        self._report(outcome)

    async def _act(self, plan: Plan, may_apply: bool) -> Reload | None:
        if not plan.changes:
            return Reload("current")
        if not may_apply:
            return Reload(
                "held", "superseded", f"revision {plan.base} came from elsewhere; save a file or run `platform apply`"
            )
        if not self._auto_approve and (plan.widens or plan.deletes):
            return _held(plan)
        if _may_be_half_written(plan) and not await self._stays_as_it_is():
            return None
        if record := await self._reconciler.apply(plan, by=self._by, how="reload", force=False):
            self._seen_revision = record.number
            _log.info("applied revision %s: %s", record.number, record.summary)
        return Reload("current")

    async def _stays_as_it_is(self) -> bool:
        until = time.monotonic() + _SETTLING
        while time.monotonic() < until:
            await asyncio.sleep(0.05)
            if not await self._unchanged():
                return False
        return True


def _held(plan: Plan) -> Reload:
    if plan.widens:
        widened = [
            f"{it.agent or 'project'}: {it.subject}, {it.reason}" for it in plan.permissions if it.change == "widened"
        ]
        return Reload(
            "held", "widens", f"the edit widens permissions ({_some(widened)}); review it with `platform apply`"
        )
    deleted = [f"{change.kind} {change.name}" for change in plan.changes if change.action == "delete"]
    return Reload("held", "deletes", f"the edit deletes {_some(deleted)}; review it with `platform apply`")


def _some(items: list[str]) -> str:
    return "; ".join(items[:3]) + (f"; and {len(items) - 3} more" if len(items) > 3 else "")


def _may_be_half_written(plan: Plan) -> bool:
    """A file that is empty or cut short looks like an edit that deletes something, or widens by leaving it out."""
    return plan.deletes or (plan.widens and any(it.action != "add" for change in plan.changes for it in change.fields))
