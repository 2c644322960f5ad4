"""Scores items against a query: by words, by meaning, by what was said around them, by speaker and by time."""

import math
from collections.abc import Sequence
from concurrent.futures import Future
from datetime import datetime
from typing import NamedTuple

import numpy as np

from agentsd.memory import dates
from agentsd.memory.postings import Column
from agentsd.memory.shelf import KINDS, NOBODY, Shelf
from agentsd.memory.terms import Analyzer, tokens
from agentsd.store.items import Kind

_K1 = 1.2
_LENGTH_EFFECT = 0.4
"""BM25's `b`. It is below the usual 0.75, because a short turn is seldom the one that tells something."""
_MOST_TERMS = 32

# Each signal lies between 0 and about 1. These are their weights: in the item itself, in the question that it answers,
# within two turns of it, and in its whole sitting. Meaning counts in the item, and within two turns.
_WORDS = (2.5, 1.5, 3.0, 2.0)
_MEANING = (1.5, 2.0)
_SUBSTANCE = 3.0
_SPEAKER = 2.5
_SAYS_WHEN = 2.0
_IN_PERIOD = 4.0
_RECENT, _LATEST = 0.25, 2.0

_SUBSTANTIAL_TERMS = 20
_HALF_LIFE = 30 * 86400.0
_TOLD_WITHIN = 7 * 86400.0
"""What happened in a period is often told some days after it."""


class View(NamedTuple):
    """The part of a shelf that a search may see."""

    shelf: Shelf
    kinds: Sequence[Kind]
    documents: Sequence[str] | None = None

    def mask(self) -> Column:
        seen: Column = self.shelf["alive"] & np.any([self.shelf["kind"] == KINDS.index(it) for it in self.kinds], 0)
        return seen if self.documents is None else seen & self.shelf.in_documents(self.documents)


def likeness_to(vector: Sequence[float], views: Sequence[View]) -> Column:
    # A matrix product would use every core, and is slower as soon as one of them is busy.
    return _joined([np.vecdot(view.shelf.vectors, np.array(vector, np.float32)) for view in views])


def rank(
    views: Sequence[View], analyzer: Analyzer, query: str, likeness: Future[Column] | None, now: datetime, limit: int
) -> list[tuple[int, float]]:
    """The serials of the best items, each with a score between 0 and 1. It waits for `likeness` last."""
    items = _Items(views)
    if not items.count:
        return []
    own, near, sitting = _by_words(items, analyzer.terms(query))
    score = _WORDS[0] * own + _WORDS[1] * items.asked(own) + _WORDS[2] * near + _WORDS[3] * sitting
    relevant, most = near > 0, sum(_WORDS) + _SUBSTANCE + _SPEAKER + _SAYS_WHEN + _LATEST + _IN_PERIOD
    in_period = _in_period(items, query.lower(), now)
    score += _IN_PERIOD * in_period + _standing(items, query)
    if likeness is not None:
        meaning, embedded = _by_meaning(items, likeness.result(), stand_in=own)
        score += _MEANING[0] * meaning + _MEANING[1] * items.best_near(meaning)
        relevant, most = relevant | embedded, most + sum(_MEANING)
    places = np.flatnonzero(items.seen & (relevant | (in_period == 1)))
    if len(places) > limit:
        scores = score.take(places)
        places = places[scores >= np.partition(scores, -limit)[-limit]]
    places = places[np.lexsort((items["serial"][places], score[places]))[::-1][:limit]]  # of equals, the newest
    return list(zip(items["serial"][places].tolist(), np.clip(score[places] / most, 0, 1).tolist(), strict=True))


class _Items:
    """Several shelves as one. What a view hides bears on no score."""

    def __init__(self, views: Sequence[View]) -> None:
        self.shelves = [view.shelf for view in views]
        self.seen = _joined([view.mask() for view in views])
        self.count = int(np.count_nonzero(self.seen))
        self.starts = np.cumsum([0, *(len(shelf["serial"]) for shelf in self.shelves)])
        self.before, self.after = (self._shifted(link, self.starts) for link in ("before", "after"))
        self.sitting = self._shifted("sitting", np.cumsum([0, *(shelf.sittings for shelf in self.shelves)]))

    def __getitem__(self, name: str) -> Column:
        return _joined([shelf[name] for shelf in self.shelves])

    def occurrences(self, term: str) -> tuple[Column, Column]:
        """The places of the items that hold a term, and how often each does."""
        found = _joined(
            [it.postings.occurrences(term) + start for it, start in zip(self.shelves, self.starts, strict=False)]
        )
        firsts = np.flatnonzero(np.diff(found := found[self.seen[found]], prepend=-1))
        return found[firsts], np.diff(firsts, append=len(found)).astype(np.float32)

    def asked(self, values: Column) -> Column:
        """For each turn, the value of the turn before it, if that is a question."""
        questions: Column = values * self["asks"]
        return questions.take(self.before)

    def best_near(self, values: Column, places: Column | None = None) -> Column:
        """For each turn, the highest value within two turns. It is quicker if few `places` are known to have any."""
        if places is None or len(places) > len(values) // 4:
            for _ in range(2):
                values = np.maximum(values, np.maximum(values.take(self.before), values.take(self.after)))
            return values
        best, theirs = values.copy(), values.take(places)
        for link in (self.before, self.after):
            others = places
            for _ in range(2):
                others = link.take(others)
                best[others] = np.maximum(best.take(others), theirs)
        return best

    def _shifted(self, name: str, starts: Column) -> Column:
        columns = ((shelf[name], start) for shelf, start in zip(self.shelves, starts, strict=False))
        return _joined([np.where(it == NOBODY, NOBODY, it + start) if start else it for it, start in columns])


def _joined(columns: list[Column]) -> Column:
    return columns[0] if len(columns) == 1 else np.concatenate(columns)


def _rarity(holders: int, among: int) -> float:
    return math.log(1 + (among - holders + 0.5) / (holders + 0.5))


def _saturated(counts: Column, relative_length: Column, effect: float) -> Column:
    weights: Column = counts * (_K1 + 1) / (counts + _K1 * (1 - effect + effect * relative_length))
    return weights


def _by_words(items: _Items, terms: set[str]) -> tuple[Column, Column, Column]:
    """BM25 of each item; the same, with each term taken from its best match within two turns; and of its sitting."""
    own, near = np.zeros((2, len(items.seen)), np.float32)
    lengths, sizes = items["length"], np.bincount(items.sitting, items.seen)
    usual_length = max(float((lengths * items.seen).sum()) / items.count, 1)
    sittings = max(int(np.count_nonzero(sizes[1:])), 1)
    whole, sizes = np.zeros(len(sizes), np.float32), sizes / max(sizes[1:].sum() / sittings, 1)
    found = [items.occurrences(term) for term in sorted(terms)]
    rarest = sorted((it for it in found if len(it[0])), key=lambda it: len(it[0]))[:_MOST_TERMS]
    for places, counts in rarest:
        weights = _rarity(len(places), items.count) * _saturated(counts, lengths[places] / usual_length, _LENGTH_EFFECT)
        own[places] += weights
        best = np.zeros_like(near)
        best[places] = weights
        near += items.best_near(best, places)
        totals = np.bincount(items.sitting[places], counts, len(sizes))
        totals[NOBODY] = 0
        whole += _rarity(int(np.count_nonzero(totals)), sittings) * _saturated(totals, sizes, 0.75)
    if not rarest:
        return own, near, own
    # Between the best match that there is and the best that there could be, so that a lone weak match stays weak.
    unmatched = min(len(terms), _MOST_TERMS) - len(rarest)
    possible = sum(_rarity(len(places), items.count) for places, _ in rarest) + unmatched * math.log(1 + items.count)
    strongest = float(own.max())
    scale = math.sqrt(strongest * max(possible, strongest))
    own /= scale
    whole *= own[items.sitting != NOBODY].max(initial=0) / (whole.max() or 1)
    return own, near / scale, np.where(items.sitting == NOBODY, own, whole.take(items.sitting))


def _by_meaning(items: _Items, likeness: Column, stand_in: Column) -> tuple[Column, Column]:
    """0 for a usual likeness and 1 for the greatest, since each model has a range of its own. Also who has a vector."""
    embedded = items["embedded"] & items.seen
    if not len(known := likeness[embedded]):
        return stand_in, embedded
    usual = known.mean()
    # It is held above -1, so that an odd vector cannot bury an exact match of words.
    meaning = np.maximum((likeness - usual) / max(known.max() - usual, 1e-3), -1)
    return np.where(embedded, meaning, stand_in), embedded


def _standing(items: _Items, query: str) -> Column:
    """What speaks for an item apart from its subject. A note was kept on purpose, so it has all the substance."""
    by_length = np.log1p(np.arange(_SUBSTANTIAL_TERMS + 1, dtype=np.float32)) / math.log1p(_SUBSTANTIAL_TERMS)
    substance = by_length.take(items["length"].astype(np.intp), mode="clip")
    standing: Column = _SUBSTANCE * np.maximum(substance, ~items["spoken"])
    said = set(tokens(query))
    if any(shelf.speakers.keys() & said for shelf in items.shelves):
        fitting = [
            np.array([True, *(name in said for name in it.speakers)]).take(it["speaker"]) for it in items.shelves
        ]
        standing += np.float32(_SPEAKER) * _joined(fitting)
    lived = items.seen & (items["kind"] != KINDS.index("segment"))
    if lived.any():
        if dates.asks_when.search(query.lower()):
            standing += np.float32(_SAYS_WHEN) * items["dated"]
        age = np.maximum((items["time"][lived].max() - items["time"]).astype(np.float32), 0)
        standing += (_LATEST if dates.asks_for_latest.search(query.lower()) else _RECENT) / (1 + age / _HALF_LIFE)
    return standing


def _in_period(items: _Items, query: str, now: datetime) -> Column:
    """1 within a period that the query names, and a half soon after one. A document's time is only that of an apply."""
    fit, time = np.zeros(len(items.seen), np.float32), items["time"]
    for start, end in set(dates.periods(query, now)):
        since = (time >= start.timestamp()) & (items["kind"] != KINDS.index("segment"))
        fit[since & (time < end.timestamp() + _TOLD_WITHIN) & (fit == 0)] = 0.5
        fit[since & (time < end.timestamp())] = 1
    return fit
