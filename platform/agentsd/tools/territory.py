"""Which files belong to the platform, and so are out of the reach of its agents."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

from agentsd.manifests.files import FOLDERS, LOCK_FILE, SETTINGS_FILE, ProjectFiles


class Territory:
    """Paths are compared without regard to case, as some file systems do."""

    def __init__(self, root: Path, state: Path, other_states: Iterable[Path], includes: Iterable[str]) -> None:
        self._root = root
        self._state = state
        self._other_states = other_states
        self._includes = includes

    def workspace(self, identity: str, declared: str | None) -> Path:
        return self._root / declared if declared else self._state / "workspaces" / identity

    def unreachable(self, path: Path, identity: str) -> bool:
        text = _folded(path)
        if text.startswith(f"{self._workspaces}{identity}/"):
            return False
        return text.startswith(self._states) or "/.platform/" in text.removeprefix(self._real_root[:-1])

    def read_only(self, path: Path) -> bool:
        return any(_folded(part) in self._sources for part in (path, *path.parents))

    @cached_property
    def _real_root(self) -> str:
        return _folded(self._root.resolve())

    @cached_property
    def _workspaces(self) -> str:
        return _folded((self._state / "workspaces").resolve())

    @cached_property
    def _states(self) -> tuple[str, ...]:
        return tuple(_folded(state.resolve()) for state in (self._state, *self._other_states))

    @cached_property
    def _sources(self) -> frozenset[str]:
        paths = (*FOLDERS, SETTINGS_FILE, LOCK_FILE, *self._includes, *ProjectFiles(self._root).manifests())
        return frozenset(_folded((self._root / path).resolve()) for path in paths)


def _folded(path: Path) -> str:
    return f"{path}/".lower()
