"""What an agent is told of its memory, unasked."""

from agentsd.manifests.agent import Agent
from agentsd.supplies import Supplies


async def briefing(
    supplies: Supplies, agent: Agent, identity: str, user: str | None, thread: str | None, prompt: str
) -> str:
    """Text to follow the system prompt. It is asked for once in each conversation of an agent that has `memory`."""
    return ""
