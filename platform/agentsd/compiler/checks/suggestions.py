"""The "did you mean" of one pass over a project."""

from collections.abc import Collection
from difflib import get_close_matches

from agentsd.contracts.errors import suggestion

_FEW = 50
_MAX_COMPARISONS = 100_000


def likely_meant(name: str, known: Collection[str]) -> str | None:
    """A suggestion only if one is close, for names that would mislead as a list to choose from."""
    return suggestion(name, get_close_matches(name, known, n=1))


class Suggester:
    """A suggestion reads every candidate. Past a budget, long lists are not searched, so that time stays linear."""

    def __init__(self) -> None:
        self._left = _MAX_COMPARISONS

    def __call__(self, name: str, known: Collection[str]) -> str | None:
        if len(known) > _FEW:
            if self._left <= 0:
                return None
            self._left -= len(known)
        return suggestion(name, known)
