"""Which items hold which terms."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from agentsd.memory.terms import Analyzer, tokens

Column: TypeAlias = NDArray[Any]

_PLACE_BITS = 32
_LONGEST_RUN = 1 << 20
_NO_TERM = 0


class _Numbers(dict[str, int]):
    """The number of each token's term, worked out when the token is first seen."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._analyzer = analyzer
        self.of_terms = {"": _NO_TERM}

    def __missing__(self, token: str) -> int:
        number = self[token] = self.of_terms.setdefault(self._analyzer.term(token), len(self.of_terms))
        return number


class Postings:
    """Sorted runs of numbers, each a term and a place. Runs of like length are merged, so adding stays cheap."""

    def __init__(self, analyzer: Analyzer) -> None:
        self._numbers = _Numbers(analyzer)
        self._runs: list[Column] = []

    @property
    def footprint(self) -> int:
        return 250 * len(self._numbers) + sum(run.nbytes for run in self._runs)

    def add(self, texts: Sequence[str], start: int) -> Column:
        """Index texts at the places from `start` on, and return how many terms each has."""
        split = list(map(tokens, texts))
        terms = np.fromiter(map(self._numbers.__getitem__, chain.from_iterable(split)), np.int64)
        offsets = np.repeat(np.arange(len(texts)), list(map(len, split)))[terms != _NO_TERM]
        run = np.sort(terms[terms != _NO_TERM] << _PLACE_BITS | (offsets + start))
        while self._runs and len(self._runs[-1]) <= min(2 * len(run), _LONGEST_RUN):
            run = np.sort(np.concatenate([self._runs.pop(), run]), kind="stable")
        self._runs.append(run)
        return np.bincount(offsets, minlength=len(texts))

    def occurrences(self, term: str, start: int = 0) -> Column:
        """The place of each of a term's occurrences, in order, from `start` on."""
        if not (number := self._numbers.of_terms.get(term)):
            return np.zeros(0, np.int64)
        base = number << _PLACE_BITS
        bounds = base + start, base + (1 << _PLACE_BITS)
        found: Column = np.concatenate([run[slice(*run.searchsorted(bounds))] for run in self._runs])
        return found - base
