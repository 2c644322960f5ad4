"""The tools of a revision, ready to be called."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import TypeAlias

from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.tools import Tool
from agentsd.contracts.values import digest
from agentsd.tools.builtin import fs, http, memory

BUILTIN_SPECS = (*(tool.spec for tool in fs.TOOLS), *http.SPECS, *memory.SPECS)

Announce: TypeAlias = Callable[[], Awaitable[None]]


class ToolSources:
    """Loads toolsets. Revisions that hold the same code share one copy of it, and so its connections and caches."""

    def __init__(self) -> None:
        self._loaded: dict[str, dict[str, Tool]] = {}
        self._loading = asyncio.Lock()

    async def load(self, name: str, toolset: Resource, before: Announce | None = None) -> dict[str, Tool]:
        """This runs the project's code, once `before` is done."""
        key = digest([name, toolset.spec["python"], toolset.sources])
        if key not in self._loaded:
            async with self._loading:
                if key not in self._loaded:
                    if before:
                        await before()
                    self._loaded[key] = await asyncio.to_thread(_load_python, name, toolset)
        return self._loaded[key]


def _load_python(name: str, toolset: Resource) -> dict[str, Tool]:
    from agentsd.tools.python.loader import load

    return load(name, toolset.spec["python"], toolset.sources)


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
