"""Health."""

from agentsd.service.core import Core


class Health:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def watch(self) -> None:
        """A server's duty."""
