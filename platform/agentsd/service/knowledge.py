"""KnowledgeBases."""

from agentsd.service.core import Core


class KnowledgeBases:
    def __init__(self, core: Core) -> None:
        self._core = core
