"""Scans YAML 1.2 into events, with one of two libraries.

libyaml, which PyYAML wraps, is 25 times as fast, but it knows YAML 1.1 and so refuses some of 1.2, such as `[::1]` or
an emoji escaped as in JSON. ruamel.yaml reads those files, and says what is wrong with the ones that are not YAML.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Literal, TypeAlias, TypeVar

import yaml
from msgspec import Struct

_T = TypeVar("_T")
Kind: TypeAlias = Literal["document", "scalar", "alias", "mapping", "list", "end"]

_KINDS: dict[str, Kind] = {
    "DocumentStartEvent": "document",
    "ScalarEvent": "scalar",
    "AliasEvent": "alias",
    "MappingStartEvent": "mapping",
    "SequenceStartEvent": "list",
    "MappingEndEvent": "end",
    "SequenceEndEvent": "end",
}
# libyaml would take these in another sense: a byte order mark, and an anchor whose name has such a character.
_NOT_FOR_LIBYAML = re.compile(r"[\ufeff\ud800-\udfff]|&(?<![^\s\[{,]&)[\w-]+[?:%@`]")
# Both libraries end a line at these, even in a comment, which YAML 1.2 and editors do not. They get stand-ins.
_NO_BREAKS, _STAND_INS = "\x85\u2028\u2029", "\ufdd0\ufdd1\ufdd2"


class Event(Struct):
    kind: Kind
    start: int
    end: int
    anchor: str | None
    tag: str | None
    style: str
    """A scalar's quote, `|` or `>`, and `flow` for a collection in brackets."""
    text: str


class NotYaml(Exception):
    def __init__(self, problem: str, offset: int, context: str | None = None) -> None:
        self.problem = problem
        self.offset = offset
        self.context = context


def scanned(text: str, read: Callable[[Iterator[Event]], _T]) -> _T:
    """What `read` makes of the text's events. It may be called twice."""
    masked = any(it in text for it in _NO_BREAKS)
    if masked:
        text = text.translate(str.maketrans(_NO_BREAKS, _STAND_INS))
    if not _NOT_FOR_LIBYAML.search(text):
        with suppress(yaml.YAMLError):
            return read(_events(yaml.parse(text, yaml.CSafeLoader), masked))
    return read(_events(_by_ruamel(text), masked))


def _events(stream: Iterable[Any], masked: bool) -> Iterator[Event]:
    """The two libraries name their events and fields alike."""
    for event in stream:
        if kind := _KINDS.get(type(event).__name__):
            text, tag = getattr(event, "value", ""), getattr(event, "tag", None)
            yield Event(
                kind,
                event.start_mark.index,
                event.end_mark.index,
                getattr(event, "anchor", None),
                tag and str(tag),
                "flow" if getattr(event, "flow_style", False) else getattr(event, "style", None) or "",
                text.translate(str.maketrans(_STAND_INS, _NO_BREAKS)) if masked else text,
            )


def _by_ruamel(text: str) -> Iterator[Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError
    from ruamel.yaml.reader import ReaderError

    offset = 0
    try:
        for event in YAML(typ="safe", pure=True).parse(text):
            offset = event.start_mark.index
            yield event
    except MarkedYAMLError as error:
        problem, mark = error.problem or "not valid YAML", error.problem_mark
        if error.context_mark and ("end of stream" in problem or "could not find expected" in problem):
            mark = error.context_mark
        raise NotYaml(problem, min(mark.index, len(text)) if mark else 0, error.context) from None
    except ReaderError as error:
        raise NotYaml(f"the control character U+{error.character:04X} is not allowed", error.position) from None
    except (ValueError, OverflowError, AssertionError) as error:  # its word for a bad escape or %YAML version
        raise NotYaml(str(error), offset) from None
