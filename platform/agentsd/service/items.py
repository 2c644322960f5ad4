"""Items."""

from agentsd.service.core import Core


class Items:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def keep_indexed(self) -> None:
        """A server's duty."""
