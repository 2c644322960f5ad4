"""The tool of an agent elsewhere that speaks A2A."""

import asyncio
from importlib import import_module

from agentsd.compiler.revision import Resource
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.sources import methods
from agentsd.tools.sources.opened import Opened


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    methods.require("a2a", "a2a")
    module = await asyncio.to_thread(import_module, "agentsd.tools.sources.a2a_agent")
    return methods.opened(toolset, await asyncio.to_thread(module.RemoteAgent, toolset.a2a))
