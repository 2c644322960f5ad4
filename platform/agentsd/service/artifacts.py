"""Artifacts."""

from agentsd.service.core import Core


class Artifacts:
    def __init__(self, core: Core) -> None:
        self._core = core
