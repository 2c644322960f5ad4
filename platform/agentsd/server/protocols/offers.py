"""What the applied revision offers to callers. The host is not of the revision, and internal skills are left out."""

from typing import NamedTuple

from agentsd.contracts.errors import NotFound, check_known, unknown
from agentsd.contracts.tools import ToolSpec
from agentsd.engines.deployments import Deployment
from agentsd.service.platform import Platform


class Offer(NamedTuple):
    agent: str
    description: str
    skills: dict[str, ToolSpec]


async def applied_with(platform: Platform, agent: str) -> Deployment:
    live = await platform.core.applied()
    check_known("agent", agent, live.revision.agents)
    return live


def offer_of(live: Deployment, agent: str) -> Offer:
    tools = (tool for tool in live.granted(agent) if tool.startswith("skill.") and tool not in live.program.internal)
    skills = {tool.removeprefix("skill."): live.catalog[tool] for tool in tools}
    return Offer(agent, live.catalog[f"agent.{agent}"].description, skills)


async def check_offered(platform: Platform, agent: str, skill: str | None) -> None:
    live = await applied_with(platform, agent)
    if skill is not None and skill not in (skills := offer_of(live, agent).skills):
        raise NotFound(unknown("skill", skill, skills))
