"""Reads YAML 1.2 as JSON values, within limits, and remembers where each value was written."""

import io
import math
import re
from collections.abc import Iterator
from typing import NamedTuple

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from agentsd.contracts.values import MAX_DEPTH, Json, JsonObject, well_formed
from agentsd.manifests.diagnostics import ProjectError, at_offset
from agentsd.manifests.places import Place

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
    composer = _Composer(file, text)
    try:
        return list(composer.documents())
    except MarkedYAMLError as error:
        raise _explain(file, text, error) from None
    except ReaderError as error:
        raise composer.error(error.position, f"the control character U+{error.character:04X} is not allowed") from None
    except (ValueError, OverflowError, AssertionError) as error:  # ruamel's word for a bad escape or %YAML version
        raise composer.error(composer.offset, f"not valid YAML: {error}") from None


def write(data: Json) -> str:
    """The value as YAML that `parse` reads back the same."""
    writer, text = YAML(pure=True), io.StringIO()
    writer.width = 1 << 20
    writer.dump(_styled(data), text)
    return text.getvalue()


def _styled(value: Json) -> Json:
    if isinstance(value, dict):
        return {it if it.isprintable() else DoubleQuotedScalarString(it): _styled(value[it]) for it in value}
    if isinstance(value, list):
        return [_styled(item) for item in value]
    if isinstance(value, str) and not value.isprintable():
        is_prose = value.replace("\n", "").isprintable() and not value[0].isspace()
        return LiteralScalarString(value) if is_prose else DoubleQuotedScalarString(value)
    return value


class _Composer:
    def __init__(self, file: str, text: str) -> None:
        self._file = file
        self._text = text
        self._events: Iterator[events.Event] = YAML(typ="safe", pure=True).parse(text)
        self._anchors: dict[str, _Anchored] = {}
        self._spans: dict[Place, Span] = {}
        self._nodes = 0
        self._deepest = 0
        self.offset = 0

    def documents(self) -> Iterator[Parsed]:
        for event in self._events:
            if isinstance(event, events.DocumentStartEvent):
                self._anchors, self._spans = {}, {}
                data = self._value(next(self._events), (), None)
                if data is not None:
                    yield Parsed(data, self._spans)

    def error(self, offset: int, message: str, hint: str | None = None) -> ProjectError:
        return ProjectError([at_offset(self._file, self._text, offset, message, hint)])

    def _value(self, event: events.Event, place: Place, key_offset: int | None) -> Json:
        start = self.offset = event.start_mark.index
        nodes_before, deepest_before, self._deepest = self._nodes, self._deepest, 0
        self._spans[place] = Span(start if key_offset is None else key_offset, start, event.end_mark.index)
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self._anchors:
                message = f"the alias *{event.anchor} has no anchor before it"
                raise self.error(start, message, "if this is text or a glob, quote it")
            value, nodes, depth = self._anchors[event.anchor]
            self._count(nodes, len(place) + depth)
        else:
            assert isinstance(event, (events.ScalarEvent, events.CollectionStartEvent))
            self._count(1, len(place))
            value = self._written(event, place)
            if event.anchor:
                self._anchors[event.anchor] = _Anchored(value, self._nodes - nodes_before, self._deepest - len(place))
        self._deepest = max(self._deepest, deepest_before)
        return value

    def _count(self, nodes: int, depth: int) -> None:
        self._nodes += nodes
        self._deepest = depth
        if self._nodes > MAX_NODES:
            raise self.error(self.offset, f"the file expands to more than {MAX_NODES:,} values")
        if depth > MAX_DEPTH:
            raise self.error(self.offset, f"the file is nested more than {MAX_DEPTH} levels deep")

    def _written(self, event: events.ScalarEvent | events.CollectionStartEvent, place: Place) -> Json:
        tag = str(event.tag).removeprefix(_STANDARD_TAG) if event.tag else None
        value: Json
        if isinstance(event, events.ScalarEvent):
            text = event.value if event.value.isascii() else well_formed(event.value)
            value = text if tag == "str" or (event.style and not tag) else self._plain(text)
            self._nodes += len(text) // 256  # so that aliases of one long text count as what they expand to
        elif isinstance(event, events.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), events.SequenceEndEvent):
                value.append(self._value(item, (*place, len(value)), None))
        else:
            value = self._mapping(event, place)
        if tag and _TAG_TYPES.get(tag) is not type(value):
            message = f"the tag '{tag}' is not allowed here: manifests hold JSON values only"
            raise self.error(event.start_mark.index, message, "if this is text, quote it")
        return value

    def _plain(self, text: str) -> Json:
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
            raise self.error(self.offset, "JSON has no such number", "if this is text, quote it")
        return float(text) if is_float else text

    def _mapping(self, opening: events.Event, place: Place) -> JsonObject:
        mapping: JsonObject = {}
        merged: JsonObject = {}
        while not isinstance(key := next(self._events), events.MappingEndEvent):
            offset = key.start_mark.index
            if not isinstance(key, events.ScalarEvent):
                if self._text.startswith("{{", opening.start_mark.index):
                    raise self.error(opening.start_mark.index, *_QUOTE_TEMPLATE)
                raise self.error(offset, "a key must be text", "if this is text, quote it")
            name = key.value if key.value.isascii() else well_formed(key.value)
            if not key.style and (unseen := _FALSE_SPACE.match(name)):
                raise self.error(offset + unseen.start(1), *_invisible(unseen[1]))
            if name in mapping:
                first = self._text.count("\n", 0, self._spans[*place, name].key) + 1
                raise self.error(offset, f"the key '{name}' is given twice", f"it is first given on line {first}")
            value = self._value(next(self._events), (*place, name), offset)
            if name == "<<" and not key.style:
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise self.error(offset, "'<<' merges a mapping, or a list of mappings")
                    merged = source | merged
            else:
                mapping[name] = value
        return merged | mapping if merged else mapping


def _invisible(character: str) -> tuple[str, str]:
    return f"the invisible character U+{ord(character):04X} is not a space to YAML", "delete it, or type a plain space"


def _explain(file: str, text: str, error: MarkedYAMLError) -> ProjectError:
    """Says what a person most likely meant, where the parser only says what it expected."""
    problem = error.problem or "not valid YAML"
    mark = error.problem_mark
    if error.context_mark and ("end of stream" in problem or "could not find expected" in problem):
        mark = error.context_mark
    offset = min(mark.index, len(text)) if mark else 0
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
