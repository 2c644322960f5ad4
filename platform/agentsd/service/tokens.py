"""Tokens."""

from agentsd.service.core import Core


class Tokens:
    def __init__(self, core: Core) -> None:
        self._core = core
