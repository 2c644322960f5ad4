"""Distillation."""

from agentsd.service.core import Core


class Distillation:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def keep_up(self) -> None:
        """A server's duty."""
