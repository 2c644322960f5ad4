"""Tools that run on another machine, whose harness is connected to this server."""

from functools import partial

import msgspec

from agentsd.compiler.revision import Resource
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.toolset import Toolset
from agentsd.store.registrations import LastRegistered
from agentsd.supplies import Supplies
from agentsd.tools.sources.opened import Opened
from agentsd.tools.sources.remote_harnesses import Harnesses
from agentsd.tools.tool import Tool


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    harnesses = supplies.shared(Harnesses)

    async def discover() -> list[ToolSpec]:
        """Where no harness has registered, as in a fresh clone, what is pinned stays."""
        registered = await supplies.store.ask(LastRegistered(toolset.name)) if await supplies.live() else None
        return msgspec.json.decode(registered, type=list[ToolSpec]) if registered else list(resource.tools.values())

    tools = {name: Tool(spec, partial(harnesses.call, toolset, spec)) for name, spec in resource.tools.items()}
    return Opened(tools, prepare=partial(harnesses.online, toolset), discover=discover)
