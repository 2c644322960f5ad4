"""Telemetry."""

from agentsd.service.core import Core


async def keep_exporting(core: Core) -> None:
    """A server's duty."""
