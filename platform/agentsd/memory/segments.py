"""Splits a document into passages: at its headings, then between paragraphs, lines, sentences or words."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import JsonObject
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.yaml import parse
from agentsd.memory.documents import CONVERTED
from agentsd.store.documents import MAX_SEGMENTS, Segment

MAX_LINES = 2_000_000

_WITH_HEADINGS = (".md", ".markdown", ".mdx", ".rst", *CONVERTED, "")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.{0,20000}?\n)??(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_HEADING = re.compile(r" {0,3}(#{1,6})[ \t]+(\S.*)")
_UNDERLINE = re.compile(r" {0,3}(?:(={3,})|-{3,})[ \t]*")
_FENCE = re.compile(r"[ \t]*(`{3,}(?!.*`)|~{3,})")
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_LONGEST_HEADING = 200


class Split(NamedTuple):
    front_matter: JsonObject
    segments: list[Segment]


def split(path: str, text: str, size: int) -> Split:
    """Each segment is a stretch of the text of at most `size` characters. `text` ends its lines with \\n."""
    if text.count("\n") > MAX_LINES:
        raise InvalidInput(f"it has more than {MAX_LINES:,} lines; split it into several documents")
    file = PurePosixPath(path)
    structured = file.suffix.lower() in _WITH_HEADINGS
    front_matter, body = _front_matter(path, text) if structured else ({}, 0)
    title = str(front_matter.get("title") or file.stem)[:_LONGEST_HEADING]
    lines = [0, *(match.end() for match in re.finditer("\n", text))]
    segments = []
    for heading, start, end in _sections(text, body) if structured else [("", 0, len(text))]:
        about = " > ".join(filter(None, (title, heading)))
        for first, last in _pieces(text, start, end, size):
            span = bisect_right(lines, first), bisect_right(lines, last - 1)
            segments.append(Segment(text[first:last], heading, about, span))
            if len(segments) > MAX_SEGMENTS:
                raise InvalidInput(f"it has more than {MAX_SEGMENTS:,} passages; split it into several documents")
    return Split(front_matter, segments)


def _front_matter(path: str, text: str) -> tuple[JsonObject, int]:
    """The mapping, and where the rest starts. Prose between two rules is not front matter."""
    if not (match := _FRONT_MATTER.match(text)) or not re.search(r"\A(#.*\n)*[\w\"' -]+:\s", match[1] or ""):
        return {}, 0
    try:
        data = next((parsed.data for parsed in parse(path, f"\n{match[1]}")), None)
    except ProjectError as error:
        found = error.diagnostics[0]
        raise InvalidInput(f"its front matter cannot be read, at line {found.line}: {found.message}") from None
    return (data, match.end()) if isinstance(data, dict) else ({}, 0)


def _sections(text: str, start: int) -> Iterator[tuple[str, int, int]]:
    """The headings above each stretch of text, and its bounds."""
    trail: dict[int, str] = {}
    for level, title, first, last in _headings(text, start):
        yield " > ".join(trail.values()), start, first
        trail, start = {it: name for it, name in trail.items() if it < level} | {level: title[:_LONGEST_HEADING]}, last
    yield " > ".join(trail.values()), start, len(text)


def _headings(text: str, offset: int) -> Iterator[tuple[int, str, int, int]]:
    fence = ""
    paragraph: list[str] = []
    for line in text[offset:].split("\n"):
        start, offset, above = offset, offset + len(line) + 1, paragraph
        paragraph = []
        if fence:
            fence = "" if line.strip().startswith(fence) and not line.strip().strip(fence[0]) else fence
        elif match := _FENCE.match(line[:_LONGEST_HEADING]):
            fence = match[1]
        elif match := _HEADING.fullmatch(line):
            title = match[2].rstrip()
            closed = title.rstrip("#").endswith(" ")
            yield len(match[1]), title.rstrip("#").rstrip() if closed else title, start, min(offset, len(text))
        elif len(above) == 1 and (match := _UNDERLINE.fullmatch(line)):
            yield 1 if match[1] else 2, above[0].strip(), start - len(above[0]) - 1, min(offset, len(text))
        elif line.strip():
            paragraph = [*above[-1:], line]


def _pieces(text: str, start: int, end: int, size: int) -> Iterator[tuple[int, int]]:
    while start < end:
        cut = end
        if end - start > size:
            breaks = ((text.rfind(mark, start + size // 3, start + size), mark) for mark in _BREAKS)
            cut = next((at + len(mark) for at, mark in breaks if at >= 0), start + size)
        piece = text[start:cut]
        if piece.strip():
            blank_lines = piece.rfind("\n", 0, len(piece) - len(piece.lstrip())) + 1
            yield start + blank_lines, start + len(piece.rstrip())
        start = cut
