"""Reads YAML documents of many megabytes, which are past the limits on manifests, and keeps no positions."""

import json
import re

import yaml

from agentsd.contracts.values import MAX_DEPTH, Json
from agentsd.manifests.fields import listed

_MAX_MERGED = 1_000_000
_MAX_EXPANDED = 256 << 20
"""In characters, of which each value counts as having `_OVERHEAD` more. Whatever walks a value pays for its aliases."""
_OVERHEAD = 16
_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]{1,2})?")


def load(text: str) -> Json:
    """The document as YAML 1.2 has it: `on` and dates are text, and so is every key. Aliases share their values."""
    try:
        return _Builder(text).value()
    except yaml.YAMLError as error:
        raise ValueError(str(error).replace('in "<unicode string>", ', "at ")) from None


def _scalar(text: str) -> Json:
    """OpenAPI keeps to the scalars of JSON."""
    if text in ("", "~"):
        return None
    return json.loads(text.lower()) if len(text) < 40 and _LITERAL.fullmatch(text.lower()) else text


class _Builder:
    def __init__(self, text: str) -> None:
        self._events = yaml.parse(text, yaml.CSafeLoader)
        self._anchors: dict[str | None, tuple[Json, int]] = {}
        self._expanded = 0
        self._merged = 0

    def value(self) -> Json:
        first = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
        return first and self._node(first, 0)

    def _node(self, event: yaml.Event, depth: int) -> Json:
        assert isinstance(event, yaml.NodeEvent)
        value: Json
        if depth > 2 * MAX_DEPTH:
            raise ValueError(f"it is nested more than {2 * MAX_DEPTH} levels deep")
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ValueError(f"the alias *{event.anchor} has no anchor before it")
            value, size = self._anchors[event.anchor]
            self._expanded += size
            if self._expanded > _MAX_EXPANDED:
                raise ValueError(f"its aliases expand it to more than {_MAX_EXPANDED >> 20} MiB")
            return value
        before = self._expanded
        self._expanded += _OVERHEAD
        if isinstance(event, yaml.ScalarEvent):
            self._expanded += len(event.value)
            value = _scalar(event.value) if event.implicit[0] else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while isinstance(item := next(self._events), yaml.NodeEvent):
                value.append(self._node(item, depth + 1))
        else:
            value = self._mapping(depth)
        self._anchors[event.anchor] = value, self._expanded - before
        return value

    def _mapping(self, depth: int) -> Json:
        mapping = {}
        while isinstance(key := next(self._events), yaml.NodeEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise ValueError("a key must be text")
            self._expanded += len(key.value)
            mapping[key.value] = self._node(next(self._events), depth + 1)
        merged = mapping.pop("<<", [])
        for source in listed(merged):
            if not isinstance(source, dict):
                raise ValueError("'<<' merges a mapping, or a list of mappings")
            mapping = source | mapping
            self._merged += len(mapping)
            if self._merged > _MAX_MERGED:
                raise ValueError(f"its '<<' keys merge more than {_MAX_MERGED:,} values")
        return mapping
