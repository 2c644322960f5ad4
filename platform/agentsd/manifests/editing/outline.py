"""Where each part of a document begins and ends, which is more than its spans tell."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from agentsd.manifests.yaml_events import Event, Kind, scanned

_PROPERTIES = re.compile(r"(?:(?:\s|#.*)*+[&!][^\s,\]}]*+)*")
_GAP = re.compile(r"(?:\s|#.*)*+")


class Entry(NamedTuple):
    """A key and its value, or an item of a list."""

    key: str | int
    start: int
    """That of the key, or of the dash."""
    key_end: int
    node: "Node"


@dataclass
class Node:
    kind: Kind
    lead: int
    """Where the colon or the dash before it ends, or else its anchor or tag."""
    start: int
    end: int
    style: str = ""
    entries: list[Entry] = field(default_factory=list)
    text: str | None = None
    """What a scalar says."""

    def entry(self, key: str | int) -> Entry | None:
        return next((it for it in self.entries if it.key == key), None)

    def within(self) -> "Iterator[tuple[Node, Entry]]":
        """Each entry at any depth, with what holds it."""
        for entry in self.entries:
            yield self, entry
            yield from entry.node.within()

    @property
    def last(self) -> "Node":
        return self.entries[-1].node.last if self.entries else self


def outline(text: str, start: int) -> Node:
    """The document whose value starts at that offset. The text must have passed `yaml.parse`."""

    def read(stream: Iterator[Event]) -> Node:
        first = next(it for it in stream if it.kind not in ("document", "end") and it.start == start)
        return _node(text, stream, first, start)

    return scanned(text, read)


def past_gap(text: str, offset: int) -> int:
    """The offset of the first thing from here on that is neither space nor comment."""
    return _past(_GAP, text, offset)


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    return len(text) if (found := text.find("\n", offset)) < 0 else found


def column(text: str, offset: int) -> int:
    return offset - line_start(text, offset)


def _past(pattern: re.Pattern[str], text: str, offset: int) -> int:
    return found.end() if (found := pattern.match(text, offset)) else offset


def _node(text: str, stream: Iterator[Event], event: Event, lead: int) -> Node:
    start, end = event.start, event.end
    if event.kind == "alias":
        return Node("alias", lead, start, end)
    if event.anchor or event.tag:
        lead = _past(_PROPERTIES, text, start)
        start = past_gap(text, lead)
    if event.kind == "scalar":
        if not event.style and not event.text:
            return Node("scalar", lead, lead, lead)
        if event.style in ("|", ">"):
            keeps_blank_lines = "+" in text[start : start + 3]
            end = start + len(text[start:end].removesuffix("\n") if keeps_blank_lines else text[start:end].rstrip())
        return Node("scalar", lead, start, end, event.style, text=event.text)

    node = Node(event.kind, lead, start, start, event.style)
    while (inner := next(stream)).kind != "end":
        if event.kind == "mapping":
            value = _node(text, stream, next(stream), past_gap(text, inner.end) + 1)
            entry = Entry(inner.text, inner.start, inner.end, value)
        elif node.style:
            at = inner.start
            entry = Entry(len(node.entries), at, at, _node(text, stream, inner, at))
        else:
            dash = past_gap(text, node.end if node.entries else lead)
            entry = Entry(len(node.entries), dash, dash, _node(text, stream, inner, dash + 1))
        node.entries.append(entry)
        node.end = entry.node.end
    if node.style:
        node.end = inner.end
    else:
        node.start = node.entries[0].start
    return node
