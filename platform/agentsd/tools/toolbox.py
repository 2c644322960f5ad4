"""The tools of a revision, ready to be called."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from importlib import import_module
from typing import TypeAlias

from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import digest
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import Tool

Announce: TypeAlias = Callable[[], Awaitable[None]]


class ToolSources:
    """Loads toolsets. Revisions that hold the same code share one copy of it, and so its connections and caches."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._opened: dict[str, Opened] = {}
        self._loading = asyncio.Lock()

    async def load(self, name: str, toolset: Resource, before: Announce | None = None) -> dict[str, Tool]:
        """This runs the project's code, once `before` is done."""
        key = digest([name, toolset.source_digest])
        if key not in self._opened:
            async with self._loading:
                if key not in self._opened:
                    if before:
                        await before()
                    manifest = Toolset.model_validate(toolset.spec)
                    source = await asyncio.to_thread(import_module, f"agentsd.tools.sources.{manifest.source_name}")
                    self._opened[key] = await source.open_source(manifest, toolset, self._supplies)
        return self._opened[key].tools

    def unavailable(self, name: str, toolset: Resource) -> str | None:
        """Why its tools cannot be called now, as far as is known without contacting it."""
        return None

    async def aclose(self) -> None:
        for opened in self._opened.values():
            if opened.aclose:
                await opened.aclose()


class Toolbox:
    def __init__(self, revision: Revision, builtins: Iterable[Tool], sources: ToolSources) -> None:
        self._toolsets: Mapping[str, Resource] = revision.toolsets.resources
        self._sources = sources
        self.ready = {tool.spec.name: tool for tool in builtins}

    async def load(self, name: str, before: Announce) -> Tool:
        """A tool of the project's own, from the source that the revision holds."""
        toolset = name.partition(".")[0]
        self.ready |= await self._sources.load(toolset, self._toolsets[toolset], before)
        if name not in self.ready:
            raise Failure(
                f"{name} was there when the revision was applied, but its code no longer makes it", Fault.INVALID
            )
        return self.ready[name]
