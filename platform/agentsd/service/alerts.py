"""Alerts."""

from agentsd.service.core import Core


async def keep_alerting(core: Core) -> None:
    """A server's duty."""
