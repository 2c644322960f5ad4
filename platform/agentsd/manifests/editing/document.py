"""One document of a YAML file, open for changes. Each is parsed again, and refused unless it gives what was meant."""

import re
from bisect import bisect_left
from collections.abc import Callable
from contextlib import suppress

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, plain
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.editing import splices
from agentsd.manifests.editing.outline import Node, outline
from agentsd.manifests.places import Place, format_place, holds, texts, value_at
from agentsd.manifests.yaml import parse

_BOM = "\ufeff"


def as_read(saved: str) -> str:
    """A file's text as the compiler gets it."""
    return saved.removeprefix(_BOM).replace("\r\n", "\n").replace("\r", "\n")


def same(one: Json, other: Json) -> bool:
    """Equality, but for Python's taking true for 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


class EditedDocument:
    def __init__(self, path: str, saved: str, index: int) -> None:
        self.saved = saved
        """The whole file, with its own line endings and any BOM."""
        self._path = path
        self._index = index
        self._text = as_read(saved)
        self._parsed = parse(path, self._text)
        if index not in range(len(self._parsed)):
            raise InvalidInput(f"{path} has no document {index}")

    @property
    def data(self) -> Json:
        return self._parsed[self._index].data

    def set(self, place: Place, value: Json) -> None:
        """What is the same in the old value and the new stays as it is written. Missing mappings are made."""
        if not place:
            raise InvalidInput("name the key to set")
        holder, key = value_at(self.data, place[:-1]), place[-1]
        if not holds(holder, key):
            if not isinstance(key, str) or not isinstance(holder, (dict, type(None))):
                raise InvalidInput(f"`{format_place(place[:-1])}` is not written as something that can hold `{key}`")
            return self.set(place[:-1], {key: value}) if holder is None else self._add(place, value)
        old = holder[key]
        if same(old, value):
            return None
        if not (old and value and type(old) is type(value) and isinstance(old, (dict, list))):
            return self._replace(place, value)
        if isinstance(old, list):
            return self._set_items(place, old, value)
        for name, item in value.items():
            self.set((*place, name), item)
        for name in old.keys() - value.keys():
            self.remove((*place, name))
        return None

    def reword(self, place: Place, text: str) -> None:
        """Like `set` for text. If aliases share it, it changes where it is written, and so for all of them."""
        old = value_at(self.data, place)
        sharing = [at for at, it in texts(self.data) if it is old]
        if len(sharing) == 1 or len(old) == 1:  # Python keeps one copy of each character
            return self.set(place, text)
        meant = self._copies()
        for at in sharing:
            value_at(meant[self._index], at[:-1])[at[-1]] = text
        step, root = self._parent(())
        written = (it for it in root.within() if it[1].node.text == old)
        ways = (way for it in written for way in splices.replacing(self._text, *it, old, text, step))
        return self._take_first(place, ways, meant)

    def _set_items(self, place: Place, old: list[Json], new: list[Json]) -> None:
        shorter = min(len(old), len(new))
        head = next((at for at in range(shorter) if not same(old[at], new[at])), shorter)
        tail = next((at for at in range(shorter - head) if not same(old[~at], new[~at])), shorter - head)
        for at in range(head, shorter - tail):
            self.set((*place, at), new[at])
        for at in range(shorter - tail, len(new) - tail):
            self._add((*place, at), new[at])
        for _ in range(len(old) - len(new)):
            self.remove((*place, shorter - tail))

    def remove(self, place: Place) -> None:
        if not place or not holds(holder := value_at(self.data, place[:-1]), place[-1]):
            return
        _, parent = self._parent(place)
        if not (entry := parent.entry(place[-1])):
            raise _shared(place)
        if len(parent.entries) == 1 and place[:-1]:
            self._replace(place[:-1], type(holder)())
        else:
            self._take(place, splices.removing(self._text, parent, entry), lambda it: it.pop(place[-1]))

    def rename(self, place: Place, key: str) -> None:
        holder = value_at(self.data, place[:-1])
        if not place or not isinstance(holder, dict) or place[-1] not in holder:
            raise InvalidInput(f"there is no `{format_place(place)}`")
        if key in holder:
            raise InvalidInput(f"there is already a `{format_place((*place[:-1], key))}`")
        if not (entry := self._parent(place)[1].entry(place[-1])):
            raise _shared(place)
        self._take(place, splices.renaming(self._text, entry, key), lambda it: it.update({key: it.pop(place[-1])}))

    def _add(self, place: Place, value: Json) -> None:
        (step, parent), key = self._parent(place), place[-1]
        if not parent.entries:
            self._replace(place[:-1], {key: value})
        else:
            ways = splices.adding(self._text, parent, key, value, step)
            self._take(
                place, ways, lambda it: it.insert(key, value) if isinstance(key, int) else it.update({key: value})
            )

    def _replace(self, place: Place, value: Json) -> None:
        if not place:
            raise InvalidInput("the document is empty")
        step, parent = self._parent(place)
        if entry := parent.entry(place[-1]):
            ways = splices.replacing(self._text, parent, entry, value_at(self.data, place), value, step)
        else:  # it comes from `<<`, which a key of the mapping's own overrides
            ways = splices.adding(self._text, parent, place[-1], value, step)
        self._take(place, ways, lambda it: it.__setitem__(place[-1], value))

    def _parent(self, place: Place) -> tuple[int, Node]:
        """The document's step of indentation, and what holds the place."""
        node = root = outline(self._text, self._parsed[self._index].spans[()].start)
        for key in place[:-1]:
            entry = node.entry(key)
            if entry is None or entry.node.kind == "alias":
                raise _shared(place)
            node = entry.node
        return splices.indent_step(self._text, root), node

    def _take(self, place: Place, ways: splices.Ways, change: Callable[[Json], object]) -> None:
        """`change` does to the place's holder what the ways are meant to."""
        meant = self._copies()
        change(value_at(meant[self._index], place[:-1]))
        self._take_first(place, ways, meant)

    def _copies(self) -> list[Json]:
        """In a copy of a document, aliases share nothing."""
        return [plain(it.data) for it in self._parsed]

    def _take_first(self, place: Place, ways: splices.Ways, meant: list[Json]) -> None:
        for way in ways:
            saved = self._spliced(way)
            with suppress(ProjectError):
                parsed = parse(self._path, text := as_read(saved))
                if same([it.data for it in parsed], meant):
                    self.saved, self._text, self._parsed = saved, text, parsed
                    return
        if any(self._text.startswith("*", span.start) for span in self._parsed[self._index].spans.values()):
            raise _shared(place)
        raise InvalidInput(f"`{format_place(place)}` is written in a way that cannot be changed here; edit the file")

    def _spliced(self, way: list[splices.Splice]) -> str:
        saved, bom = self.saved, self.saved.startswith(_BOM)
        pairs = [found.start() - bom - before for before, found in enumerate(re.finditer("\r\n", saved))]
        ending = "\r\n" if 2 * len(pairs) > self._text.count("\n") else "\n"
        for start, end, text in reversed(way):
            start, end = (offset + bom + bisect_left(pairs, offset) for offset in (start, end))
            saved = saved[:start] + text.replace("\n", ending) + saved[end:]
        return saved


def _shared(place: Place) -> InvalidInput:
    return InvalidInput(
        f"`{format_place(place)}` is shared through a YAML anchor, so this would change other places too; edit the file"
    )
