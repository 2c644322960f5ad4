"""The ways to make one change to a document's text, the best first. Whoever takes one checks what it gives."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import NamedTuple, TypeAlias

from agentsd.contracts.values import Json
from agentsd.manifests.editing import spelling
from agentsd.manifests.editing.outline import Entry, Node, column, line_end, line_start, past_gap

_BLOCK_HEADER = re.compile(r"[|>][-+0-9]*")
_WORDS = re.compile(r"\S+|\s+")


class Splice(NamedTuple):
    start: int
    end: int
    text: str = ""


Ways: TypeAlias = Iterator[list[Splice]]


def replacing(text: str, parent: Node, entry: Entry, old: Json, new: Json, step: int) -> Ways:
    node = entry.node
    if isinstance(old, str) and isinstance(new, str) and node.style != "|" and "\n" in text[node.start : node.end]:
        yield from _rewording(text, node, old, new)
    space = " " if node.start == node.end else ""
    was_forced = node.style == '"' and spelling.inline(old, flow=bool(parent.style)).startswith('"')
    style = "" if was_forced or (node.style == "flow" and not node.entries) else node.style
    if parent.style:
        yield [Splice(node.start, node.end, space + spelling.inline(new, style, flow=True))]
        return
    header, below = _BLOCK_HEADER.match(text, node.start, node.end), line_end(text, node.start)
    indent, last = column(text, entry.start) + step, line_end(text, node.end)
    if header and node.end > below:
        indent = column(text, node.end - len(text[below : node.end].lstrip()))
    for head, body in (spelling.spelled(new, indent, step, style), (spelling.inline(new), "")):
        if header:
            yield [Splice(node.start if head else node.lead, header.end(), head), Splice(below, last, body)]
        elif node.entries and not node.style and "\n" in text[node.lead : node.start]:
            opening = Splice(node.lead, node.lead, head and f" {head}")
            yield [opening, Splice(line_start(text, node.start) - 1, last, body)]
        else:
            start = node.start if head or text[node.lead : node.start].strip() else node.lead
            yield [Splice(start, node.end, head and space + head), Splice(last, last, body)]


def _rewording(text: str, node: Node, old: str, new: str) -> Ways:
    """Text that is folded over several lines keeps its breaks."""
    quotes = node.style in ("'", '"')
    start = line_end(text, node.start) if node.style == ">" else node.start + quotes
    start = node.end - len(text[start : node.end].lstrip())
    written = list(_WORDS.finditer(text, start, node.end - quotes))
    before, after = _WORDS.findall(old.strip()), _WORDS.findall(new.strip())
    if len(written) == len(before):
        bounds = [start, *(word.end() for word in written)]
        paragraph = "\n" + " " * column(text, start)
        yield [
            Splice(bounds[i], bounds[j], re.sub(r"\n+", rf"\g<0>{paragraph}", "".join(after[k:m])))
            for change, i, j, k, m in SequenceMatcher(None, before, after).get_opcodes()
            if change != "equal"
        ]


def adding(text: str, parent: Node, key: str | int, value: Json, step: int) -> Ways:
    """A key goes last, and an item at its index. The parent has entries."""
    index = key if isinstance(key, int) else len(parent.entries)
    neighbour = parent.entries[max(index - 1, 0)]
    indent = column(text, neighbour.start)
    margin = "\n" + " " * indent
    if parent.style:
        label = "" if isinstance(key, int) else f"{spelling.inline(key, flow=True)}: "
        new, end = label + spelling.inline(value, flow=True), neighbour.node.end
        if index == 0:
            yield [Splice(neighbour.start, neighbour.start, f"{new}, ")]
            return
        below = line_end(text, end)
        if _opens_line(text, neighbour.start) and (rest := re.fullmatch(r" *(,?) *(#.*)?", text[end:below])):
            yield [Splice(end, end, "" if rest[1] else ","), Splice(below, below, margin + new + rest[1])]
        yield [Splice(end, end, f", {new}")]
        return
    end = _extent(text, neighbour)
    spaced = len(parent.entries) > 1 and "\n\n" in text[parent.entries[-2].node.end : parent.entries[-1].start]
    for style in ("", "flow"):
        new = spelling.entry(key, value, indent, step, style)
        if index == 0:
            yield [Splice(neighbour.start, neighbour.start, new + margin)]
            continue
        added = Splice(end, end, "\n" * spaced + margin + new)
        yield [added]
        yield [added._replace(text=margin + new)]
        if header := _BLOCK_HEADER.match(text, neighbour.node.last.start):  # the file ended without a line break
            yield [Splice(header.end(), header.end(), "-"), added]


def removing(text: str, parent: Node, entry: Entry) -> Ways:
    """The parent has other entries. Comments above the entry stay, since they may speak of more than it."""
    start, end = entry.start, entry.node.end
    if parent.style:
        if text[comma := past_gap(text, end)] == ",":
            after = comma + 1 + (text[comma + 1] == " " and text[comma + 2] != "#")
            if _opens_line(text, start) and text[end : after + 1] == ",\n":
                yield [Splice(line_start(text, start), after + 1)]
            yield [Splice(start, end), Splice(comma, after)]
        else:
            comma = past_gap(text, parent.entries[-2].node.end)
            yield [Splice(comma, comma + 1), Splice(start if "#" in text[comma:start] else comma + 1, end)]
        return
    end = _extent(text, entry)
    if not _opens_line(text, start):  # it shares its line with a dash
        yield [Splice(start, len(text) - len(text[end:].lstrip()))]
        yield [Splice(start, end)]
        return
    start, end = line_start(text, start), min(end + 1, len(text))
    if text[start - 2 : start] == "\n\n" and text[end : end + 1] in ("\n", ""):
        yield [Splice(start - 1, end)]
    yield [Splice(start, end)]


def renaming(text: str, entry: Entry, key: str) -> Ways:
    yield [Splice(entry.start, entry.key_end, spelling.inline(key, text[entry.start], flow=True))]


def indent_step(text: str, root: Node) -> int:
    """How far the document indents a mapping in a mapping."""
    nested = (it for it in root.entries if it.node.kind == "mapping" and not it.node.style)
    return next((column(text, it.node.start) - column(text, it.start) for it in nested), 2)


def _opens_line(text: str, offset: int) -> bool:
    return not text[line_start(text, offset) : offset].strip()


def _extent(text: str, entry: Entry) -> int:
    """The end of its last line, counting the comments that are indented under it."""
    end = line_end(text, entry.node.end)
    under = re.compile(rf"(\n+ {{{column(text, entry.start) + 1},}}#.*)*").match(text, end)
    return under.end() if under else end
