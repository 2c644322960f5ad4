"""A workspace as the platform itself reaches into it, for a snapshot or for a worker."""

from agentsd.policy.file_denials import FileDenials
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory


class Bounds:
    """The `Confines` of what is no tool's call, so that no grant bears on it."""

    def __init__(self, territory: Territory, plot: Plot) -> None:
        self.workspace = territory.workspace(plot)
        self.territory = territory
        self.file_denials = FileDenials()
        self._plot = plot

    def unreachable(self, path: str) -> bool:
        return self.territory.unreachable(path, self._plot)

    def read_only(self, path: str) -> bool:
        return self.territory.read_only(path)

    def permits_path(self, path: str) -> bool:
        return True
