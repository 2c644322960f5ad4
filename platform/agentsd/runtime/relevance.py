"""Ranks tools by how well their names and descriptions fit some words."""

import math
import re
from collections import Counter
from collections.abc import Iterable

from agentsd.contracts.tools import ToolSpec

_WORD = re.compile(r"[\u3040-\u30ff\u3400-\u9fff]|[A-Z]?[^\W_A-Z\u3040-\u30ff\u3400-\u9fff]+|[A-Z]+(?![a-z])")
_NAME_WEIGHT = 3
_MAX_QUERY = 8000


def _terms(text: str) -> list[str]:
    """A word's first letters stand for all its forms."""
    return [word.casefold().removesuffix("s")[:5] for word in _WORD.findall(text)]


class Relevance:
    """BM25. It runs in the interpreter, so it is the same on every replay and needs no model."""

    def __init__(self, specs: Iterable[ToolSpec]) -> None:
        texts = {
            spec.name: Counter(
                _terms(spec.name) * _NAME_WEIGHT
                + _terms(" ".join([spec.description, *spec.input.get("properties", ())]))
            )
            for spec in specs
        }
        usual = sum(counts.total() for counts in texts.values()) / len(texts)
        self._postings: dict[str, dict[str, float]] = {}
        for tool, counts in texts.items():
            damping = 1.2 * (0.25 + 0.75 * counts.total() / usual)
            for term, count in counts.items():
                self._postings.setdefault(term, {})[tool] = count / (count + damping)
        self._size = len(texts)

    def ranked(self, query: str) -> list[str]:
        """The tools that share a word with the query, best first."""
        scores: dict[str, float] = {}
        ends = query if len(query) <= _MAX_QUERY else f"{query[: _MAX_QUERY // 2]} {query[-_MAX_QUERY // 2 :]}"
        for term in dict.fromkeys(_terms(ends)):
            weights = self._postings.get(term, {})
            rarity = math.log(1 + (self._size - len(weights) + 0.5) / (len(weights) + 0.5))
            for tool, weight in weights.items():
                scores[tool] = scores.get(tool, 0.0) + rarity * weight
        return sorted(scores, key=lambda tool: (-scores[tool], tool))
