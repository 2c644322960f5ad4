"""SecretStore."""

from agentsd.service.core import Core


class SecretStore:
    def __init__(self, core: Core) -> None:
        self._core = core
