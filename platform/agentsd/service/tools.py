"""Tools."""

from agentsd.service.core import Core


class Tools:
    def __init__(self, core: Core) -> None:
        self._core = core
