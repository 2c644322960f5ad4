"""Agents and their skills as MCP tools. A call is a run."""

import asyncio
from collections import Counter
from contextlib import aclosing, nullcontext
from typing import NamedTuple

import mcp_types as types
from mcp.shared.exceptions import MCPError

from agentsd.contracts import events, tracing
from agentsd.contracts.errors import AgentsdError, InvalidInput, unknown
from agentsd.contracts.runs import Run
from agentsd.contracts.schemas import Schema, field, object_schema
from agentsd.contracts.values import JsonObject, as_json, as_text
from agentsd.engines.deployments import Deployment
from agentsd.server.auth import holds
from agentsd.server.http import refusal_of
from agentsd.server.protocols.following import follow, settled, tethered, why_no_output
from agentsd.server.protocols.mcp_server import Context
from agentsd.server.protocols.offers import offer_of
from agentsd.service.platform import Platform
from agentsd.service.who import acting

_MESSAGE = object_schema(
    {
        "message": field("string", "What to ask or tell the agent."),
        "thread": field("string", "Any name for the conversation. With the same one, the agent sees earlier messages."),
    },
    optional=("thread",),
)
_PROGRESS = {
    events.STEP_STARTED: "step {position}",
    events.MODEL_STARTED: "asking {model}",
    events.TOOL_STARTED: "calling {tool}",
}


class _Entry(NamedTuple):
    agent: str
    skill: str | None
    tool: types.Tool


class AgentTools:
    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self._message = Schema(_MESSAGE)
        self._known: tuple[int, dict[str, _Entry]] = 0, {}
        self.on_change = platform.core.deployments.on_change

    async def list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[entry.tool for entry in (await self._entries()).values()])

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        entries, request = await self._entries(), context.request
        if params.name not in entries:
            raise MCPError(types.INVALID_PARAMS, unknown("tool", params.name, entries))
        followed = (context.meta or {}).get("progress_token") is not None
        start = self._start(entries[params.name], params.arguments or {}, followed)
        try:
            # A session's calls are not made in the task of the request that brought them.
            with acting(request.user.username, tracing.incoming(request.headers)) if request else nullcontext():
                async with tethered(self._platform, start, lambda: not request or holds(request, "run")) as run:
                    return _result(await (self._report(context, run) if followed else settled(self._platform, run.id)))
        except AgentsdError as error:
            return types.CallToolResult(content=[_text(refusal_of(error)[1].error.message)], is_error=True)

    async def _start(self, entry: _Entry, arguments: JsonObject, stream: bool) -> Run:
        if entry.skill:
            return await self._platform.runs.start(entry.agent, skill=entry.skill, inputs=arguments, stream=stream)
        if problem := self._message.problem(as_json(arguments, "the arguments are not JSON values")):
            raise InvalidInput(f"wrong arguments for {entry.agent}: {problem}")
        return await self._platform.runs.start(
            entry.agent, arguments["message"], thread=arguments.get("thread"), stream=stream
        )

    async def _report(self, context: Context, run: Run) -> Run:
        count = 0
        async with aclosing(follow(self._platform, run.id)) as items:
            while not isinstance(item := await anext(items), Run):
                if wording := _PROGRESS.get(item.type):
                    count += 1
                    doing = wording.format_map(item.data | {"position": item.position})
                    await context.session.report_progress(count, message=f"{item.agent}: {doing}")
        return item

    async def _entries(self) -> dict[str, _Entry]:
        live = await self._platform.core.live()
        if live and live.number != self._known[0]:
            self._known = live.number, await _entries_of(live)
        return self._known[1]


async def _entries_of(live: Deployment) -> dict[str, _Entry]:
    """A skill is AGENT_SKILL, since many models refuse a dot. It has the dot where that could mean two things."""
    offers = []
    for agent in live.revision.agents:
        offers.append(offer_of(live, agent))
        await asyncio.sleep(0)
    uses = Counter([*live.revision.agents, *(f"{it.agent}_{skill}" for it in offers for skill in it.skills)])
    entries = {}
    for agent, description, skills in offers:
        entries[agent] = _Entry(agent, None, types.Tool(name=agent, description=description, input_schema=_MESSAGE))
        for skill, spec in skills.items():
            name = f"{agent}_{skill}" if uses[f"{agent}_{skill}"] == 1 else f"{agent}.{skill}"
            about = spec.description or f"Have the agent {agent} run its skill {skill}."
            entries[name] = _Entry(agent, skill, types.Tool(name=name, description=about, input_schema=spec.input))
    return entries


def _result(run: Run) -> types.CallToolResult:
    succeeded = run.status == "succeeded"
    result = types.CallToolResult(
        content=[_text(as_text(run.output) if succeeded else why_no_output(run))],
        is_error=not succeeded,
        _meta={"agentsd/run": run.id},
    )
    if succeeded and isinstance(run.output, dict):
        result.structured_content = run.output
    return result


def _text(text: str) -> types.TextContent:
    return types.TextContent(text=text)
