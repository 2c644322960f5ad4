"""Host."""

from agentsd.service.core import Core


class Host:
    def __init__(self, core: Core) -> None:
        self._core = core
