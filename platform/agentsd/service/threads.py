"""Threads."""

from agentsd.service.core import Core


class Threads:
    def __init__(self, core: Core) -> None:
        self._core = core
