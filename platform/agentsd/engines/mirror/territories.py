"""The territories that calls have on a worker."""

from pathlib import Path

from agentsd.contracts.errors import Failure, Fault
from agentsd.engines.mirror.copies import Copy
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory


class Mirrored(Territory):
    """A path in the copy is protected just as its original is on the server."""

    def __init__(self, server: Territory, copy: Copy, private: tuple[Path, ...]) -> None:
        self._server = server
        self._copy = copy
        self.private = private

    def workspace(self, plot: Plot) -> Path:
        return self._copy.top

    def unreachable(self, path: str, plot: Plot) -> bool:
        withheld = self._inner(path) in self._copy.withheld
        return withheld or self._server.hides(self._original(path), plot)

    def read_only(self, path: str) -> bool:
        return self._server.read_only(self._original(path))

    def on_the_way(self, path: str) -> bool:
        return self._server.on_the_way(self._original(path))

    def _original(self, path: str) -> str:
        inner, top = self._inner(path), str(self._copy.original)
        return top if inner == "." else f"{top.rstrip('/')}/{inner}"

    def _inner(self, path: str) -> str:
        """Making a Path for each entry would be most of the cost of a walk."""
        prefix = f"{self._copy.top}/"
        return path.removeprefix(prefix) if path.startswith(prefix) else str(Path(path).relative_to(self._copy.top))


class Nowhere(Territory):
    """For a call that was not expected to touch files. Whatever it wrote would be lost."""

    def __init__(self) -> None:
        pass

    def workspace(self, plot: Plot) -> Path:
        raise Failure("on a worker, this tool is not given the workspace", Fault.INVALID)
