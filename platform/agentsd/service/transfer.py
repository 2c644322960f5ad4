"""Transfer."""

from agentsd.service.core import Core


class Transfer:
    def __init__(self, core: Core) -> None:
        self._core = core
