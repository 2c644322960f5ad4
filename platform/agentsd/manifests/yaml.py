"""Reads YAML 1.2 as JSON values, within limits, and remembers where each value was written."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from agentsd.contracts.values import MAX_DEPTH, Json, JsonObject, well_formed
from agentsd.manifests.diagnostics import ProjectError, at_offset
from agentsd.manifests.places import Place
from agentsd.manifests.yaml_events import Event, NotYaml, scanned

MAX_NODES = 100_000

_CONSTANTS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_INTEGER = re.compile(r"[-+]?[0-9]{1,1000}")
_BASED_INTEGER = re.compile(r"0o[0-7]{1,1000}|0x[0-9a-fA-F]{1,1000}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_BARE_TEMPLATE = re.compile(r"(?:: +|- +|\[)\{[{%]")
_FALSE_SPACE = re.compile(r"^ *(?:- *)?(?:\w+:)?([\xa0\u2000-\u200b\u202f\u3000\ufeff])", re.MULTILINE)
_STANDARD_TAG = "tag:yaml.org,2002:"
_TAG_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "null": type(None), "map": dict, "seq": list}
_QUOTE_TEMPLATE = "a value that starts with '{{' must be quoted", 'write it as "{{ … }}"'


class Span(NamedTuple):
    """Offsets in the file of a value's key, and of the value itself."""

    key: int
    start: int
    end: int


class Parsed(NamedTuple):
    data: Json
    spans: dict[Place, Span]


class _Anchored(NamedTuple):
    value: Json
    nodes: int
    depth: int


def parse(file: str, text: str) -> list[Parsed]:
    """Each document of a file that is not empty."""
    try:
        return scanned(text, lambda events: list(_Composer(file, text, events).documents()))
    except NotYaml as error:
        raise _explain(file, text, error) from None


class _Composer:
    def __init__(self, file: str, text: str, events: Iterator[Event]) -> None:
        self._file = file
        self._text = text
        self._events = events
        self._anchors: dict[str, _Anchored] = {}
        self._spans: dict[Place, Span] = {}
        self._nodes = 0
        self._deepest = 0

    def documents(self) -> Iterator[Parsed]:
        for _ in self._events:  # each opens a document
            self._anchors, self._spans = {}, {}
            if (data := self._value(next(self._events), (), None)) is not None:
                yield Parsed(data, self._spans)

    def _error(self, offset: int, message: str, hint: str | None = None) -> ProjectError:
        return ProjectError([at_offset(self._file, self._text, offset, message, hint)])

    def _value(self, event: Event, place: Place, key_offset: int | None) -> Json:
        start = event.start
        nodes_before, deepest_before, self._deepest = self._nodes, self._deepest, 0
        self._spans[place] = Span(start if key_offset is None else key_offset, start, event.end)
        if event.kind == "alias":
            if event.anchor not in self._anchors:
                message = f"the alias *{event.anchor} has no anchor before it"
                raise self._error(start, message, "if this is text or a glob, quote it")
            value, nodes, depth = self._anchors[event.anchor]
            self._count(start, nodes, len(place) + depth)
        else:
            self._count(start, 1, len(place))
            value = self._written(event, place)
            if event.anchor:
                self._anchors[event.anchor] = _Anchored(value, self._nodes - nodes_before, self._deepest - len(place))
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, offset: int, nodes: int, depth: int) -> None:
        self._nodes += nodes
        self._deepest = depth
        if self._nodes > MAX_NODES:
            raise self._error(offset, f"the file expands to more than {MAX_NODES:,} values")
        if depth > MAX_DEPTH:
            raise self._error(offset, f"the file is nested more than {MAX_DEPTH} levels deep")

    def _written(self, event: Event, place: Place) -> Json:
        tag = event.tag and event.tag.removeprefix(_STANDARD_TAG)
        value: Json
        if event.kind == "scalar":
            text = event.text if event.text.isascii() else well_formed(event.text)
            value = text if tag == "str" or (event.style and not tag) else self._plain(event.start, text)
            self._nodes += len(text) // 256  # so that aliases of one long text count as what they expand to
        elif event.kind == "list":
            value = []
            while (item := next(self._events)).kind != "end":
                value.append(self._value(item, (*place, len(value)), None))
        else:
            value = self._mapping(event, place)
        if tag and _TAG_TYPES.get(tag) is not type(value):
            message = f"the tag '{tag}' is not allowed here: manifests hold JSON values only"
            raise self._error(event.start, message, "if this is text, quote it")
        return value

    def _plain(self, offset: int, text: str) -> Json:
        if text in _CONSTANTS:
            return _CONSTANTS[text]
        if text[0] not in "+-.0123456789":
            return text
        if _INTEGER.fullmatch(text):
            return int(text)
        if _BASED_INTEGER.fullmatch(text):
            return int(text, 0)
        is_float = _FLOAT.fullmatch(text)
        if _NOT_FINITE.fullmatch(text) or (is_float and math.isinf(float(text))):
            raise self._error(offset, "JSON has no such number", "if this is text, quote it")
        return float(text) if is_float else text

    def _mapping(self, opening: Event, place: Place) -> JsonObject:
        mapping: JsonObject = {}
        merged: JsonObject = {}
        while (key := next(self._events)).kind != "end":
            offset = key.start
            if key.kind != "scalar":
                if self._text.startswith("{{", opening.start):
                    raise self._error(opening.start, *_QUOTE_TEMPLATE)
                raise self._error(offset, "a key must be text", "if this is text, quote it")
            name = key.text if key.text.isascii() else well_formed(key.text)
            if not key.style and (unseen := _FALSE_SPACE.match(name)):
                raise self._error(offset + unseen.start(1), *_invisible(unseen[1]))
            if name in mapping:
                first = self._text.count("\n", 0, self._spans[*place, name].key) + 1
                raise self._error(offset, f"the key '{name}' is given twice", f"it is first given on line {first}")
            value = self._value(next(self._events), (*place, name), offset)
            if name == "<<" and not key.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self._error(offset, "'<<' merges a mapping, or a list of mappings")
                    merged = source | merged
            else:
                mapping[name] = value
        return merged | mapping if merged else mapping


def _invisible(character: str) -> tuple[str, str]:
    return f"the invisible character U+{ord(character):04X} is not a space to YAML", "delete it, or type a plain space"


def _explain(file: str, text: str, error: NotYaml) -> ProjectError:
    """Says what a person most likely meant, where the parser only says what it expected."""
    problem, offset = error.problem, error.offset
    start = text.rfind("\n", 0, offset) + 1
    line = text[start:].partition("\n")[0]
    indent = line[: len(line) - len(line.lstrip())]
    message, hint = f"not valid YAML: {problem}" + (f" ({error.context})" if error.context else ""), None
    if "\t" in indent or text[offset : offset + 1] == "\t":
        message, hint = "a tab cannot indent or separate YAML", "use spaces"
    elif unseen := _FALSE_SPACE.search(text, text.rfind("\n", 0, max(start - 1, 0)) + 1, start + len(line)):
        offset, (message, hint) = unseen.start(1), _invisible(unseen[1])  # the parser may notice a line later
    elif line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
        message = "a merge conflict is not resolved"
    elif bare := _BARE_TEMPLATE.search(line):
        offset, (message, hint) = start + bare.end() - 2, _QUOTE_TEMPLATE
    elif "mapping values are not allowed" in problem:
        if line.count(": ") > 1 or (": " in line and line.endswith(":")):
            message, hint = "a value that holds ': ' must be quoted", "quote it, or put it on the next line after '|'"
        else:
            message = f"the key '{line[: offset - start].strip()}' is indented under a value"
            hint = "line it up with the keys beside it, or check the line above for a missing ':'"
    elif "expected <block end>" in problem:
        hint = "check the indentation and the quotes here"
    return ProjectError([at_offset(file, text, offset, message, hint)])
