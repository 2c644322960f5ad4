"""The index of one scope's items, in memory. It holds no text, only grows, and is used by one thread."""

import re
from collections.abc import Sequence
from typing import get_args

import numpy as np

from agentsd.memory.dates import TIME_WORDS
from agentsd.memory.postings import Column, Postings
from agentsd.memory.terms import Analyzer, tokens
from agentsd.store.items import Kind
from agentsd.store.search import Entry, Survivors
from agentsd.store.vectors import Vectors

KINDS: tuple[Kind, ...] = get_args(Kind)
NOBODY = 0
"""The first place holds no item. It stands for a missing neighbour, speaker or sitting."""

_SITTING_GAP = 3600.0
_SITTING_TURNS = 50
_ASIDE = r"[\[(][^\])\n]{1,60}[\])]"
_SPEAKER = re.compile(
    rf"(?:{_ASIDE}[-: ]*|[^\n]{{0,40}}?\d[ apm]{{0,3}} [-|] |[-\d/.,: TZ]{{4,30}} )?"
    rf"(?P<name>[^\s:\[(]{{1,30}}(?: [^\s:\[(]{{1,30}}){{0,2}})(?: {_ASIDE})?: "
)
"""How a transcript's line begins: `Ada: `, `[9:30] Ada: `, `8 May 2023 - Ada: ` or `Ada (9:30): `."""
_FACTS = {
    "serial": np.int64,
    "mark": np.int64,
    "kind": np.int8,
    "time": np.float64,
    "speaker": np.intp,
    "sitting": np.intp,  # its document, or the stretch of its conversation that has no long pause
    "before": np.intp,
    "spoken": np.bool_,  # it is part of a conversation
    "asks": np.bool_,
}
"""The columns that follow from an item and those before it."""
_COLUMNS = _FACTS | {"after": np.intp, "length": np.float32} | dict.fromkeys(("dated", "alive", "embedded"), np.bool_)


class Shelf:
    def __init__(self, analyzer: Analyzer) -> None:
        self._time_terms = analyzer.terms(" ".join(TIME_WORDS))
        self._size = 1
        self._columns: dict[str, Column] = {name: np.zeros(1, kind) for name, kind in _COLUMNS.items()}
        self.postings = Postings(analyzer)
        self._tails: dict[tuple[Kind, str | None], tuple[int, int, int, float]] = {}
        """For each thread: its last place, that item's sitting, the sitting's length so far, and the time."""
        self._vectors: Column = np.zeros((1, 0), np.float32)
        self.speakers: dict[str, int] = {}
        """The number of each, by the first word of the name."""
        self._names: set[str] = set()
        """Whatever has begun a text with no thread as a name would."""
        self._last_name = ""
        self.sittings = 1
        self.model: tuple[str, int] | None = None
        """The name and dimensions of its vectors."""
        self.last = 0
        self.checksum = 0
        self.count = 0

    def __getitem__(self, name: str) -> Column:
        return self._columns[name][: self._size]

    @property
    def vectors(self) -> Column:
        return self._vectors[: self._size]

    @property
    def footprint(self) -> int:
        """Roughly how many bytes it takes."""
        return 6500 + self._size * (100 + 4 * len(self._vectors[0])) + 200 * len(self._tails) + self.postings.footprint

    def in_documents(self, paths: Sequence[str]) -> Column:
        tails = filter(None, (self._tails.get(("segment", path)) for path in paths))
        return np.isin(self["sitting"], [sitting for _, sitting, _, _ in tails])

    def add(self, entries: Sequence[Entry]) -> None:
        if not (entries := [entry for entry in entries if entry[0] > self.last]):
            return
        start = self._size
        rows = [self._facts(place, entry) for place, entry in enumerate(entries, start)]
        self._size += len(rows)
        self._make_room()
        for name, values in zip(_FACTS, zip(*rows, strict=True), strict=True):
            self[name][start:] = values
        self["alive"][start:] = True
        self["length"][start:] = self.postings.add([entry[-1] for entry in entries], start)
        for term in self._time_terms:
            self["dated"][self.postings.occurrences(term, start)] = True
        self["after"][self["before"][start:]] = np.arange(start, self._size)
        self["after"][NOBODY] = NOBODY
        self.last = int(self["serial"][-1])
        self.checksum ^= int(np.bitwise_xor.reduce(self["mark"][start:]))
        self.count += len(rows)

    def keep_only(self, survivors: Survivors) -> bool:
        """Drop the other items. False if it must be built anew: it is not of this store, or is mostly dead weight."""
        kept = np.zeros(self._size, np.bool_)
        kept[self["serial"].searchsorted(np.fromstring(survivors.serials, np.int64, sep=","))] = True
        self["alive"][:] &= kept
        self.checksum = int(np.bitwise_xor.reduce(self["mark"][self["alive"]]))
        self.count = int(self["alive"].sum())
        return self.checksum == survivors.checksum and 2 * self.count >= self._size

    def lacking(self, model: tuple[str, int]) -> list[int]:
        """The serials of the items that have no vector of this model. Those of another model are dropped."""
        if model != self.model:
            self.model, self._vectors = model, np.zeros((len(self._columns["serial"]), model[1]), np.float32)
            self["embedded"][:] = False
        serials: list[int] = self["serial"][self["alive"] & ~self["embedded"]].tolist()
        return serials

    def set_vectors(self, model: tuple[str, int], found: Vectors) -> None:
        if model == self.model:
            places = np.searchsorted(self["serial"], found.serials)
            self._vectors[places] = np.frombuffer(found.packed, "<f2").reshape(-1, model[1])
            self["embedded"][places] = True

    def _facts(self, place: int, entry: Entry) -> tuple[object, ...]:
        serial, mark, kind, thread, speaker, time, text = entry
        said = kind in ("note", "turn")
        name = _first_name(speaker, text) if said else None
        spoken = said and (thread is not None or (name is not None and self._takes_turns(name)))
        before = sitting = NOBODY
        if spoken or kind == "segment":
            before, sitting, turns, then = self._tails.get((kind, thread), (NOBODY, NOBODY, 0, time))
            if sitting == NOBODY or (spoken and (turns == _SITTING_TURNS or abs(time - then) > _SITTING_GAP)):
                sitting, turns, self.sittings = self.sittings, 0, self.sittings + 1
            self._tails[kind, thread] = place, sitting, turns + 1, time
        who = self.speakers.setdefault(name, len(self.speakers) + 1) if name and (speaker or spoken) else NOBODY
        asks = "?" in text or "？" in text
        return serial, mark, KINDS.index(kind), time, who, sitting, before if spoken else NOBODY, spoken, asks

    def _takes_turns(self, name: str) -> bool:
        """With no thread, a speaker is told from a label such as `TODO:` by coming again after another."""
        returns = name in self._names and name != self._last_name
        self._names.add(name)
        self._last_name = name
        return returns or name in self.speakers

    def _make_room(self) -> None:
        if self._size > len(self._vectors):
            room = self._size * 3 // 2
            self._columns = {name: _grown(column, room) for name, column in self._columns.items()}
            self._vectors = _grown(self._vectors, room)


def _first_name(speaker: str | None, text: str) -> str | None:
    if not speaker and (line := _SPEAKER.match(text)):
        speaker = line["name"]
    return next(iter(tokens(speaker or "")), None)


def _grown(column: Column, room: int) -> Column:
    larger = np.zeros((room, *column.shape[1:]), column.dtype)
    larger[: len(column)] = column
    return larger
