"""The agents and skills that are applied."""

import asyncio
from typing import Literal

from starlette.requests import Request
from starlette.responses import Response

from agentsd.contracts.errors import check_known
from agentsd.reconciler.export import skill_text
from agentsd.server.dashboard.charts import charts_of
from agentsd.server.dashboard.graph import graph_of
from agentsd.server.dashboard.pages import PAGE, is_applied, one_of, page, render, text
from agentsd.service.platform import Platform
from agentsd.store.logs import Level

_Tab = Literal["permissions", "run", "logs", "timeline"]


async def _agents(request: Request, platform: Platform) -> Response:
    agents = await platform.applied.agents() if await is_applied(platform) else []
    totals = (await platform.reports.activity(split=True)).agents if agents else {}
    return await render(request, "agents.html", agents=agents, totals=totals)


async def _agent(request: Request, platform: Platform) -> Response:
    agent, tab = await platform.applied.agent(request.path_params["name"]), one_of(request, "tab", _Tab)
    name, revision = agent.name, (await platform.revisions.get()).revision
    shown: dict[str, object]
    if tab == "permissions":
        policy = revision.policy(name)
        tools = [(tool, policy.about(tool.name)) for tool in await platform.tools.list(name)]
        shown = {"tools": tools, "rules": policy.rules}
    elif tab == "run":
        skill = text(request, "skill")
        shown = {"skill": skill, "inputs": await platform.applied.inputs(skill) if skill else {}}
    elif tab == "logs":
        level = one_of(request, "level", Level, "info")
        shown = {"level": level, "lines": (await platform.logs.read(name, level=level, limit=PAGE)).lines[::-1]}
    elif tab == "timeline":
        shown = {"events": (await platform.runs.timeline(name, limit=PAGE, brief=True))[::-1]}
    else:
        shown = {
            "charts": charts_of(await platform.reports.activity(name)),
            "runs": await platform.runs.list(name, limit=10, brief=True),
            "triggers": await platform.triggers.list(name),
        }
    manifest = revision.agents[name]
    return await render(request, f"agent/{tab or 'summary'}.html", agent=agent, manifest=manifest, tab=tab, **shown)


async def _skills(request: Request, platform: Platform) -> Response:
    skills = await platform.applied.skills() if await is_applied(platform) else []
    return await render(request, "skills.html", skills=skills)


async def _skill(request: Request, platform: Platform) -> Response:
    name, skills = request.path_params["name"], {it.name: it for it in await platform.applied.skills()}
    check_known("skill", name, skills)
    graph = await asyncio.to_thread(graph_of, (await platform.revisions.get()).revision.skills[name])
    manifest = await skill_text(name, platform.applied.skill)
    return await render(request, "skill.html", skill=skills[name], graph=graph, manifest=manifest)


ROUTES = (
    page("/ui/agents", "read", _agents),
    page("/ui/agents/{name}", "read", _agent),
    page("/ui/skills", "read", _skills),
    page("/ui/skills/{name}", "read", _skill),
)
