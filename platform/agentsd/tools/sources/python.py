"""Tools from the project's own code."""

import asyncio

from agentsd.compiler.revision import Resource
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.python import surroundings
from agentsd.tools.sources.opened import Opened


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    def load() -> Opened:
        from agentsd.tools.python import loader

        return Opened(loader.load(toolset.name, resource.spec["python"], resource.sources))

    surroundings.install()  # here, since toolsets load on several threads at once
    return await asyncio.to_thread(load)
