"""A project's folder: its settings, its files compiled, and its lock. Nothing here touches the store."""

import asyncio
import hashlib
import os
import threading
import time
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from msgspec.structs import replace
from platformdirs import user_cache_path

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.checks.context import Installed
from agentsd.compiler.project import Compilation, Compiled, choose_environment, read_settings
from agentsd.compiler.revision import Resource, Revision, resource_key
from agentsd.contracts.disk import write_whole
from agentsd.contracts.errors import AgentsdError, Failure, NotFound
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.files import LOCK_FILE, ProjectFiles
from agentsd.manifests.lock import Lock, LockedToolset, Pin, read_lock
from agentsd.manifests.places import Problem
from agentsd.manifests.settings import DEFAULT_ENVIRONMENT, Settings
from agentsd.reconciler import claims, git
from agentsd.reconciler.model_ids import ModelIds
from agentsd.tools.library import BUILTIN_SPECS

if TYPE_CHECKING:
    from agentsd.tools.toolbox import ToolSources

_T = TypeVar("_T")
_PATIENCE = 15.0

OnRead: TypeAlias = Callable[[ProjectFiles], None]
"""Is handed each reading of the files, which can later tell whether they have changed since."""


class Project:
    def __init__(self, root: str | os.PathLike[str] = ".", environment: str | None = None) -> None:
        self.root = Path(root).resolve()
        if not self.root.is_dir():
            raise NotFound(f"there is no folder {root}")
        self.environment = environment or os.environ.get("PLATFORM_ENV") or DEFAULT_ENVIRONMENT
        name = hashlib.sha256(os.fsencode(self.root)).hexdigest()[:32]
        self._cache = ParseCache(user_cache_path("agentsd") / f"{name}.json")
        self._models = ModelIds()
        self._reading = threading.Lock()
        self._learnt = Lock()

    @cached_property
    def settings(self) -> Settings:
        return read_settings(ProjectFiles(self.root), self._cache)

    @property
    def state(self) -> Path:
        return self.root / choose_environment(self.settings, self.environment).state

    @property
    def states(self) -> tuple[Path, ...]:
        return tuple(self.root / environment.state for environment in self.settings.environments.values())

    def compile(self, lock: Lock | None = None, on_read: OnRead | None = None) -> Compiled:
        """The files as a checked revision. Raises ProjectError with all that is wrong."""
        installed = Installed(BUILTIN_SPECS, self._models.knows, self._models.provider_meant)
        return self._read(lambda files: self._compilation(files, lock).check(installed), on_read)

    def draft(self, on_read: OnRead | None = None) -> Revision:
        """As much of the files as can be read, unchecked."""
        return self.unchecked(on_read).revision

    def unchecked(self, on_read: OnRead | None = None) -> Compilation:
        return self._read(lambda files: self._compilation(files, None), on_read)

    def earlier(self, root: Path) -> Revision:
        """Like `draft`, for a copy of the project as it once was. It may not have had this environment yet."""
        with self._reading:
            try:
                return Compilation(ProjectFiles(root), self.environment, self._cache).revision
            except (NotFound, ProjectError):
                return Revision({})

    async def lock(self, revision: Revision, sources: "ToolSources", proven: Collection[str] | None = None) -> Lock:
        """Run the toolsets' code, and ask their servers, to learn their tools.

        With `proven`, the revision's word is taken for those, and for each server that the lock describes. A plan
        that shows a server's last answer is applied with it too: a second answer might not be what was reviewed.
        """
        taken = set(proven or ())
        if proven is not None:
            taken |= claims.pinned(revision, read_lock(ProjectFiles(self.root))) | claims.pinned(revision, self._learnt)
        locked, problems = {}, []

        async def learn(name: str, toolset: Resource) -> None:
            try:
                specs = toolset.tools.values() if name in taken else await sources.discover(name, toolset)
            except Failure as failure:
                problems.append(await asyncio.to_thread(self._diagnose, name, revision, failure))
            else:
                # A harness that has never connected stays out, so that manifests may already name its tools.
                if specs or "remote" not in toolset.spec:
                    locked[name] = LockedToolset(toolset.source_digest, sorted(specs, key=lambda spec: spec.name))

        async with asyncio.TaskGroup() as group:
            for name, toolset in revision.toolsets.resources.items():
                manifest = revision.toolsets[name]
                # Otherwise its manifest describes its tools, or the checks say what is wrong with it.
                if manifest.locked and (toolset.sources or not manifest.python):
                    group.create_task(learn(name, toolset))
        if problems:
            raise ProjectError(problems)
        self._learnt = Lock(toolsets=dict(sorted(locked.items())))
        return self._learnt

    def _diagnose(self, name: str, revision: Revision, failure: Failure) -> Diagnostic:
        if revision.toolsets[name].python:
            return _in_code(revision.toolsets.resources[name], failure)
        message = f"the tools of the Toolset '{name}' are not known: {failure.message}"
        problem = Problem((revision.toolsets[name].source_name,), message)
        found = self.unchecked().diagnose(resource_key("Toolset", name), problem)
        return found or Diagnostic(file=LOCK_FILE, message=message)

    def save_lock(self, lock: Lock) -> bool:
        """Write what it says of tools, and keep the pins of packs. Gives whether the file had to change."""
        return self._write_lock(replace(lock, packs=read_lock(ProjectFiles(self.root)).packs))

    def save_pin(self, name: str, pin: Pin | None) -> None:
        lock = read_lock(ProjectFiles(self.root))
        pins = sorted((lock.packs | {name: pin}).items())
        self._write_lock(replace(lock, packs={pack: it for pack, it in pins if it}))

    def _write_lock(self, lock: Lock) -> bool:
        path = self.root / LOCK_FILE
        if (ProjectFiles(self.root).read(LOCK_FILE) or Lock().text()) == lock.text():
            return False
        try:
            write_whole(path, lock.text().encode(), 0o644)
        except OSError as error:
            raise AgentsdError(f"{path} cannot be written: {error.strerror}") from None
        return True

    def _compilation(self, files: ProjectFiles, lock: Lock | None) -> Compilation:
        return Compilation(files, self.environment, self._cache, lock)

    def _read(self, work: Callable[[ProjectFiles], _T], on_read: OnRead | None = None) -> _T:
        """Do the work again until the files that it read all belong to one moment."""
        with self._reading:
            give_up = time.monotonic() + _PATIENCE
            while True:
                files = ProjectFiles(self.root)
                if on_read:
                    on_read(files)
                try:
                    result = work(files)
                    if _settled(files):
                        return result
                except ProjectError:
                    if _settled(files):
                        raise
                if time.monotonic() > give_up:
                    raise AgentsdError("the project's files keep changing; try again when they are still")
                time.sleep(0.02)


def _settled(files: ProjectFiles) -> bool:
    return not git.is_writing(files.root) and files.unchanged()


def _in_code(toolset: Resource, failure: Failure) -> Diagnostic:
    file, line = getattr(failure, "file", None) or toolset.spec["python"], getattr(failure, "line", None) or 1
    source = "".join(toolset.sources.get(file, "").split("\n")[line - 1 : line])
    column = len(source) - len(source.lstrip()) + 1
    return Diagnostic(file=file, line=line, column=column, source=source, message=failure.message)
