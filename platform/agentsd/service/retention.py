"""Removes old runs and events, a little at a time."""

import asyncio
import logging
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec import Struct

from agentsd.contracts.errors import AgentsdError, NotFound
from agentsd.engines.deployments import Deployment
from agentsd.manifests.settings import DEFAULT_RETENTION
from agentsd.reconciler.project import Project
from agentsd.service.core import Core
from agentsd.service.reports import length_of
from agentsd.store.requests import Command
from agentsd.store.retention import ExpiredEvents, ExpiredRuns, RemoveEvents, RemoveRows, RemoveRuns
from agentsd.store.runs import GetRun
from agentsd.store.values import RemoveExpired
from agentsd.tools.plots import Plot, workspaces_in

_log = logging.getLogger("agentsd.retention")

_T = TypeVar("_T")
_RUNS_AT_ONCE = 200
_ROWS_AT_ONCE = 5000
_BATCHES_PER_SEARCH = 50
_EVERY = 3600.0


class Removed(Struct):
    runs: int = 0
    events: int = 0
    cached: int = 0
    counts: int = 0


async def collect(core: Core, older_than: str | float | None = None) -> Removed:
    """Remove what is older than this or, by default, than the applied `retention`."""
    live, removed = await core.live(), Removed()
    age = _retention(core.project, live) if older_than is None else older_than
    before = time.time() - length_of(age, "older than")
    if not live:
        return removed
    while roots := await core.store.ask(ExpiredRuns(before, _RUNS_AT_ONCE * _BATCHES_PER_SEARCH)):
        for start in range(0, len(roots), _RUNS_AT_ONCE):
            gone = await _gently(core, RemoveRuns(roots[start : start + _RUNS_AT_ONCE], before))
            workspaces = (workspaces_in(core.folder.path) / Plot(None, *run).path for run in gone.runs)
            await asyncio.to_thread(_remove_folders, workspaces)
            removed.runs += len(gone.runs)
            removed.events += gone.events
    await _remove_artifacts(core, before)
    search = ExpiredEvents(before, _ROWS_AT_ONCE * _BATCHES_PER_SEARCH)
    while seqs := await core.store.ask(search):
        for start in range(0, len(seqs), _ROWS_AT_ONCE):
            removed.events += await _gently(core, RemoveEvents(seqs[start : start + _ROWS_AT_ONCE]))
    removed.cached = await _exhaust(core, RemoveRows("cache", _ROWS_AT_ONCE))
    for table in ("schedules", "taken", "uses", "leases"):
        removed.counts += await _exhaust(core, RemoveRows(table, _ROWS_AT_ONCE))
    await core.store.ask(RemoveExpired())
    await asyncio.to_thread(core.folder.sweep)
    return removed


def _retention(project: Project, live: Deployment | None) -> float:
    """While none is applied, the file can lengthen the default. It never shortens anything: no plan has shown it."""
    applied = live.revision.retention if live else None
    return applied or max(DEFAULT_RETENTION, Project(project.root, project.environment).settings.retention)


async def keep_tidy(core: Core) -> None:
    """A server's duty: collect now, and then every hour."""
    while True:
        try:
            await collect(core)
        except AgentsdError as error:
            _log.error("old runs were not removed: %s", error)
        await asyncio.sleep(_EVERY)


async def _gently(core: Core, command: Command[_T]) -> _T:
    """Leave runs at least half of the writer's time."""
    began = time.monotonic()
    result = await core.store.ask(command)
    await asyncio.sleep(time.monotonic() - began)
    return result


async def _exhaust(core: Core, command: RemoveRows) -> int:
    total = 0
    while (count := await _gently(core, command)) == command.limit:
        total += count
    return total + count


async def _remove_artifacts(core: Core, before: float) -> None:
    """The folders lead the search, so one that outlived its run in a crash goes too."""
    for folder in await asyncio.to_thread(_unchanged, core.folder.artifacts, before):
        try:
            await core.store.ask(GetRun(folder.name))
        except NotFound:
            await asyncio.to_thread(_remove_folders, [folder])


def _unchanged(parent: Path, since: float) -> list[Path]:
    found = []
    for folder in parent.glob("*"):
        with suppress(FileNotFoundError):  # another process is collecting too
            if folder.stat().st_mtime < since:
                found.append(folder)
    return found


def _remove_folders(folders: Iterable[Path]) -> None:
    for folder in folders:
        try:
            shutil.rmtree(folder)
        except (FileNotFoundError, NotADirectoryError):
            pass
        except OSError as error:
            _log.warning("%s was not removed: %s", folder, error)
