"""The tools of a revision, ready to be called, and the life of the sources that they come from."""

import asyncio
import gc
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from importlib import import_module
from typing import NamedTuple, TypeAlias
from weakref import WeakSet, WeakValueDictionary, finalize

from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import digest
from agentsd.manifests.toolset import Toolset
from agentsd.models.breaker import Breaker
from agentsd.supplies import Supplies
from agentsd.tools.guard import THRESHOLD, Guard
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import Tool

Announce: TypeAlias = Callable[[], Awaitable[None]]

_log = logging.getLogger("agentsd.tools")


class _Version(NamedTuple):
    name: str
    digest: str


class ToolSources:
    """Opens Toolsets. Revisions that hold the same one share it, and it is closed when the last is out of use."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._opened: dict[_Version, Opened] = {}
        self._opening: WeakValueDictionary[_Version, asyncio.Lock] = WeakValueDictionary()
        self._closing: dict[asyncio.Task[None], str] = {}
        self._users: WeakSet[Toolbox] = WeakSet()
        self._breakers: dict[str, Breaker] = {}
        self._slots: WeakValueDictionary[tuple[str, int], asyncio.Semaphore] = WeakValueDictionary()

    def serve(self, toolbox: "Toolbox") -> None:
        """Keep the sources of its revision open for as long as it lives."""
        self._users.add(toolbox)
        finalize(toolbox, self._sweep_soon, asyncio.get_running_loop()).atexit = False

    async def open(self, name: str, toolset: Resource, before: Announce | None = None) -> Opened:
        """This runs the project's code, once `before` is done."""
        version = _Version(name, digest(toolset))
        async with self._opening.setdefault(version, asyncio.Lock()):
            if version not in self._opened:
                if before:
                    await before()
                if any(it.name == name for it in self._opened):
                    gc.collect()  # a cycle, as in a traceback, may be all that keeps an earlier version in use
                self._sweep()
                if former := [task for task, closed in self._closing.items() if closed == name]:
                    await asyncio.wait(former)  # it may hold a port or a profile that the new one needs
                manifest = Toolset.model_validate(toolset.spec)
                self._opened[version] = self._guarded(manifest, await self._open_source(manifest, toolset))
            return self._opened[version]

    async def discover(self, name: str, toolset: Resource) -> list[ToolSpec]:
        """The tools that the source has now. It is opened afresh, since a server that is running may be an old one."""
        try:
            opened = await self._open_source(Toolset.model_validate(toolset.spec), toolset)
            try:
                return await opened.discover() if opened.discover else [it.spec for it in opened.tools.values()]
            finally:
                await _close(name, opened)
        except Failure as failure:
            failure.message = self._supplies.secrets.mask(failure.message)
            raise

    def unavailable(self, name: str, toolset: Resource) -> str | None:
        """Why its tools cannot be called now, as far as is known without contacting it."""
        manifest = Toolset.model_validate(toolset.spec)
        if manifest.remote:
            from agentsd.tools.sources.remote_harnesses import Harnesses

            if reason := self._supplies.shared(Harnesses).absence(name):
                return reason
        for secret in manifest.secret_names():
            if not self._supplies.secrets.get(secret):
                return f"the secret {secret} is not set"
        return self._breakers[name].resting if name in self._breakers else None

    async def aclose(self) -> None:
        self._users.clear()
        self._sweep()
        if self._closing:
            await asyncio.wait(self._closing)

    async def _open_source(self, manifest: Toolset, toolset: Resource) -> Opened:
        source = await asyncio.to_thread(import_module, f"agentsd.tools.sources.{manifest.source_name}")
        opened: Opened = await source.open_source(manifest, toolset, self._supplies)
        return opened

    def _guarded(self, manifest: Toolset, opened: Opened) -> Opened:
        """The breaker and the cap belong to the name, so that they hold across revisions."""
        name, cap = manifest.name, manifest.concurrency

        def report(state: str, reason: str) -> None:
            self._supplies.record(events.TOOLSET_HEALTH, {"name": name, "state": state, "reason": reason})

        breaker = self._breakers.setdefault(name, Breaker(report, THRESHOLD))
        breaker.rest(0)  # a new definition may be the cure
        slots = self._slots.setdefault((name, cap), asyncio.Semaphore(cap)) if cap else None
        guard = Guard(manifest, opened, breaker, slots)
        return opened._replace(tools={it: guard.around(tool) for it, tool in opened.tools.items()})

    def _sweep_soon(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError):  # the loop has closed
            loop.call_soon_threadsafe(self._sweep)

    def _sweep(self) -> None:
        for version in [it for it in self._opened if not any(it in user.versions for user in self._users)]:
            task = asyncio.create_task(_close(version.name, self._opened.pop(version)))
            self._closing[task] = version.name
            task.add_done_callback(self._closing.pop)


async def _close(name: str, opened: Opened) -> None:
    """One that fails to close must not keep the others open."""
    try:
        if opened.aclose:
            await opened.aclose()
    except Exception:
        _log.exception("the Toolset '%s' could not be closed", name)


class Toolbox:
    def __init__(self, revision: Revision, builtins: Iterable[Tool], sources: ToolSources) -> None:
        self._toolsets: Mapping[str, Resource] = revision.toolsets.resources
        self._sources = sources
        self.ready = {tool.spec.name: tool for tool in builtins}
        sources.serve(self)

    @cached_property
    def versions(self) -> frozenset[_Version]:
        return frozenset(_Version(name, digest(toolset)) for name, toolset in self._toolsets.items())

    async def load(self, name: str, before: Announce) -> Tool:
        """A tool of the project's own, from the source that the revision holds."""
        toolset = name.partition(".")[0]
        opened = await self._sources.open(toolset, self._toolsets[toolset], before)
        self.ready = opened.tools | self.ready  # a test's stand-ins stay
        if name not in self.ready:
            raise Failure(
                f"{name} was there when the revision was applied, but its code no longer makes it", Fault.INVALID
            )
        return self.ready[name]
