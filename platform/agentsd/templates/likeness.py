"""The filters that compare texts by their words. They need no model, so they give the same on every replay."""

import re

from agentsd.contracts.values import Json
from agentsd.templates.context import Render
from agentsd.templates.limits import text_of
from agentsd.templates.paths import lookup

# Chinese and Japanese have no spaces, so each character counts as a word.
_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_PHRASE = 3


def words(render: Render, value: Json) -> list[str]:
    text = text_of(value)
    render.spend(len(text))
    return _WORD.findall(text.casefold())


def overlap(render: Render, value: Json, other: Json) -> float:
    """The share of the value's words that the other text has too."""
    sought = set(words(render, value))
    return len(sought.intersection(words(render, other))) / len(sought) if sought else 0.0


def similarity(render: Render, value: Json, other: Json) -> float:
    return _shared(render, _phrases(render, value), _phrases(render, other))


def distinct(render: Render, value: Json, attribute: str | None = None, threshold: float = 0.8) -> list[Json]:
    """The items, without those whose text is as similar as `threshold` to that of one which is kept."""
    if not 0 < threshold <= 1:
        raise ValueError("the threshold must be above 0, and at most 1")
    kept: list[tuple[Json, set[str]]] = []
    for item in value:
        phrases = _phrases(render, item if attribute is None else lookup(item, attribute.split("."), ("(item)",)))
        if all(_shared(render, phrases, earlier) < threshold for _, earlier in kept):
            kept.append((item, phrases))
    return [item for item, _ in kept]


def _phrases(render: Render, value: Json) -> set[str]:
    found = words(render, value)
    return {" ".join(found[start : start + _PHRASE]) for start in range(max(len(found) - _PHRASE, 0) + 1)}


def _shared(render: Render, one: set[str], other: set[str]) -> float:
    render.spend(10 + min(len(one), len(other)))
    both = len(one & other)
    return both / (len(one) + len(other) - both)
