"""Looking at the tools, calling one as an agent, and the record of calls."""

import asyncio
from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from agentsd.compiler.catalog import SPAWN
from agentsd.contracts.errors import NotFound, check_known, unknown
from agentsd.contracts.runs import Origin, Run, Task
from agentsd.contracts.tools import Effect, ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.engines.deployments import Deployment
from agentsd.service.core import Core
from agentsd.service.given import given_json
from agentsd.service.runs import Runs
from agentsd.store.audit import AuditedCall, ListCalls


class ToolSummary(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    effect: Effect
    source: str
    """`builtin`, `skill`, `agent`, or the source of its Toolset, such as `http` or `mcp`."""
    input: JsonObject
    output: JsonObject | None
    unavailable: str | None
    """Why it cannot be called now, as far as is known without trying."""
    agents: list[str]
    """Those that are granted it."""


class Tools:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list(self, agent: str | None = None) -> Sequence[ToolSummary]:
        """Every tool of the applied revision, or those that an agent is granted."""
        live = await self._core.current()
        if agent is not None and agent not in live.revision.agents:
            raise NotFound(unknown("agent", agent, live.revision.agents))
        return await self._summaries(live, [*live.catalog] if agent is None else live.granted(agent))

    async def get(self, tool: str) -> ToolSummary:
        """One tool, with its schemas."""
        live = await self._core.current()
        check_known("tool", tool, live.catalog)
        return (await self._summaries(live, [tool]))[0]

    async def start(
        self, agent: str, tool: str, arguments: JsonObject | None = None, *, user: str | None = None
    ) -> Run:
        """Call a tool as an agent. It is a run of that one call, under the agent's grants and budgets."""
        task = Task(inputs=await given_json(arguments or {}, "the arguments are not JSON values"))
        live = await self._core.current()
        return await Runs(self._core).queue(live, Origin(agent=agent, revision=live.number, tool=tool, user=user), task)

    async def call(self, agent: str, tool: str, arguments: JsonObject | None = None, *, user: str | None = None) -> Run:
        """Like `start`, but return once the run has ended or is left waiting, as for an approval."""
        return await Runs(self._core).finish((await self.start(agent, tool, arguments, user=user)).id)

    async def calls(
        self,
        agent: str | None = None,
        *,
        tool: str | None = None,
        run: str | None = None,
        limit: int = 50,
        before: int | None = None,
    ) -> Sequence[AuditedCall]:
        """The audit record of each call, newest first. `before` is the last id of the page before."""
        live, identity = await self._core.current(), await self._core.identity(agent) if agent else None
        root = (await Runs(self._core).get(run)).root if run else None
        found = await self._core.store.ask(ListCalls(limit, identity, tool, root, before))
        return [replace(call, agent=live.name(call.agent)) for call in found]

    async def _summaries(self, live: Deployment, tools: Sequence[str]) -> Sequence[ToolSummary]:
        holders, toolsets = await asyncio.to_thread(_holders, live, tools), live.revision.toolsets
        families = {tool.partition(".")[0] for tool in tools}.intersection(toolsets)
        reasons = {name: self._core.sources.unavailable(name, toolsets.resources[name]) for name in families}
        summaries = []
        for tool in tools:
            (spec, agents), family = holders[tool], tool.partition(".")[0]
            own = family if family in ("skill", "agent") and tool != SPAWN else "builtin"
            summaries.append(
                ToolSummary(
                    name=tool,
                    description=spec.description,
                    effect=spec.effect,
                    source=toolsets[family].source_name if family in toolsets else own,
                    input=spec.input,
                    output=spec.output,
                    unavailable=reasons.get(family),
                    agents=agents,
                )
            )
        return summaries


def _holders(live: Deployment, tools: Sequence[str]) -> dict[str, tuple[ToolSpec, list[str]]]:
    """Each tool, with the agents that are granted it. Both are worked out on first use, which takes a while."""
    holders = {tool: (live.catalog[tool], list[str]()) for tool in tools}
    for agent in live.revision.agents:
        for tool in holders.keys() & live.granted(agent):
            holders[tool][1].append(agent)
    return holders
