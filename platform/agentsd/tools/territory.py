"""Which files belong to the platform, and so are out of the reach of its agents."""

import os
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_cache_path

from agentsd.manifests.files import FOLDERS, LOCK_FILE, SETTINGS_FILE, ProjectFiles
from agentsd.store.vault_key import key_file
from agentsd.tools.plots import Plot, workspaces_in

_MAX_LINKS = 8


class Borders(NamedTuple):
    """All that another machine needs to judge paths by their names, as a Territory does."""

    root: str
    workspaces: str
    hidden: tuple[str, ...]
    sources: tuple[str, ...]


class Territory:
    """Paths are compared without regard to case, as some file systems do."""

    def __init__(self, root: Path, state: Path, other_states: Iterable[Path], includes: Iterable[str]) -> None:
        self._root = root
        self._state = state
        self._other_states = other_states
        self._includes = includes

    @classmethod
    def within(cls, borders: Borders) -> "Territory":
        """Another machine's. It can only say what it `hides`, what is `read_only` and what is `on_the_way`."""
        made = cls(Path(), Path(), (), ())
        made._real_root, made._workspaces, made._hidden = borders.root, borders.workspaces, borders.hidden
        made._sources = frozenset(borders.sources)
        return made

    def borders(self) -> Borders:
        return Borders(self._real_root, self._workspaces, self._hidden, tuple(self._sources))

    def workspace(self, plot: Plot) -> Path:
        return (self._root if plot.declared else workspaces_in(self._state)) / plot.path

    def unreachable(self, path: str, plot: Plot) -> bool:
        return self.hides(path, plot) or self._is_secret_by_another_name(path)

    def hides(self, path: str, plot: Plot) -> bool:
        """Of all the state, a run reaches only the folder that it was given there."""
        text = _folded(path)
        is_own = not plot.declared and text.startswith(f"{self._workspaces}{plot.path.lower()}/")
        return not is_own and (
            text.startswith(self._hidden) or "/.platform/" in text.removeprefix(self._real_root[:-1])
        )

    def read_only(self, path: str) -> bool:
        text = _folded(path)
        if text.startswith(self._real_root):
            folder, _, name = text.removeprefix(self._real_root)[:-1].rpartition("/")
            if (folder == "tools" and name.endswith(".py")) or name.endswith(".tool.py"):
                return not text.startswith(self._workspaces)  # `platform connect` runs these, though nothing names them
        after = bisect_right(self._topmost_sources, text)
        return after > 0 and text.startswith(self._topmost_sources[after - 1])

    def on_the_way(self, path: str) -> bool:
        """Whether a protected path lies, or would lie, below this one. A link here would redirect it."""
        return _folded(path) in self._ways

    @cached_property
    def private(self) -> tuple[Path, ...]:
        """The state of each environment, the secrets, and the cache that plans are made from."""
        states = self._state, *self._other_states
        own = self._root / ".env", key_file().parent, key_file(), user_cache_path("agentsd")
        return tuple(step for path in (*states, *own) for step in _route(path))

    def _is_secret_by_another_name(self, path: str) -> bool:
        found = _status(path)
        if found is None or found.st_nlink < 2:
            return False
        return any(secret and os.path.samestat(found, secret) for secret in map(_status, self._secret_files))

    @cached_property
    def _secret_files(self) -> tuple[str, str]:
        return str(self._root / ".env"), str(key_file())

    @cached_property
    def _real_root(self) -> str:
        return _folded(self._root.resolve())

    @cached_property
    def _workspaces(self) -> str:
        return _folded(workspaces_in(self._state).resolve())

    @cached_property
    def _hidden(self) -> tuple[str, ...]:
        return tuple(map(_folded, self.private))

    @cached_property
    def _sources(self) -> frozenset[str]:
        paths = (*FOLDERS, SETTINGS_FILE, LOCK_FILE, *self._includes, *ProjectFiles(self._root).manifests())
        # The platform's own code is the code of the built-in tools, and a project often holds its virtual environment.
        own = Path(sys.prefix), Path(sys.base_prefix), Path(__file__).parents[1]
        installed = [str(folder) for folder in own if not self._root.is_relative_to(folder)]
        return frozenset(_folded(step) for path in (*paths, *installed) for step in _route(self._root / path))

    @cached_property
    def _topmost_sources(self) -> list[str]:
        """In order. None lies in another, so only the last that sorts before a path can hold it."""
        return sorted(it for it in self._sources if sum(part in self._sources for part in _lineage(it)) == 1)

    @cached_property
    def _ways(self) -> frozenset[str]:
        protected = *self._sources, *self._hidden, f"{self._real_root}tools/"
        return frozenset(part for path in protected for part in _lineage(path))


def _route(path: Path, hops: int = _MAX_LINKS) -> Iterator[Path]:
    """Each link that a path passes through, since replacing one replaces the file, and then where it ends."""
    real = Path(os.path.realpath(path))
    if real != path and hops:
        for part in (path, *path.parents):
            if part.is_symlink():
                link = Path(os.path.realpath(part.parent), part.name)
                yield link
                yield from list(_route(link.parent / link.readlink(), hops - 1))[:-1]
    yield real


def _lineage(folded: str) -> Iterator[str]:
    end = 0
    while end := folded.find("/", end) + 1:
        yield folded[:end]


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116
    except OSError:
        return None


def _folded(path: Path | str) -> str:
    return f"{path}/".lower()
