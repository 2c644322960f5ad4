"""Editor."""

from agentsd.service.core import Core


class Editor:
    def __init__(self, core: Core) -> None:
        self._core = core
