"""Notifications."""

from agentsd.service.core import Core


async def keep_listening(core: Core) -> None:
    """A server's duty."""
