"""Triggers."""

from agentsd.service.core import Core


class Triggers:
    def __init__(self, core: Core) -> None:
        self._core = core
