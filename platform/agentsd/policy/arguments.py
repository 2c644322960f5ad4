"""A call's arguments as the texts that the globs of rules are matched against."""

import posixpath
from contextlib import suppress
from functools import cached_property
from typing import Literal, TypeAlias

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject, encode, parse
from agentsd.manifests.fields import listed
from agentsd.policy.addresses import host_of
from agentsd.policy.globs import comparable_path

HOST = "host"
_SCALARS = ("string", "integer", "number", "boolean")

ArgumentKind: TypeAlias = Literal["text", "path", "host"]


class Shape:
    """Which of a tool's arguments are paths and which are URLs."""

    def __init__(self, spec: ToolSpec | None) -> None:
        self._fields: JsonObject = spec.input.get("properties", {}) if spec else {}

    @cached_property
    def paths(self) -> frozenset[str]:
        return frozenset(name for name, field in self._fields.items() if "path" in _formats(field))

    @cached_property
    def urls(self) -> tuple[str, ...]:
        return tuple(name for name, field in self._fields.items() if name == "url" or "uri" in _formats(field))

    @cached_property
    def single(self) -> set[str]:
        """The arguments that are never lists."""
        fields = self._fields.items()
        scalars = {name for name, field in fields if isinstance(field, dict) and field.get("type") in _SCALARS}
        return scalars | {HOST} if self.urls else scalars

    def kind(self, argument: str) -> ArgumentKind:
        return "host" if argument == HOST and self.urls else "path" if argument in self.paths else "text"

    def values(self, argument: str, arguments: JsonObject) -> list[str | None]:
        """The texts that an argument's globs are matched against. None stands for one that is absent or unclear."""
        kind = self.kind(argument)
        if kind == "text" and argument in arguments:
            return _texts(arguments[argument])
        if kind == "host":
            urls = [text for name in self.urls if arguments.get(name) is not None for text in _texts(arguments[name])]
            return [host_of(url) if url else None for url in urls] or [None]
        value: Json = arguments
        for key in (argument,) if argument in arguments else argument.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        if kind == "text":
            return _texts(value)
        paths = [posixpath.normpath(text).replace("//", "/") if text else None for text in _texts(value)]
        return [path if path and comparable_path(path) else None for path in paths]


def _formats(field: Json) -> set[str]:
    if not isinstance(field, dict):
        return set()
    return {field.get("format", "")}.union(*map(_formats, [field.get("items"), *field.get("anyOf", ())]))


def _texts(value: Json) -> list[str | None]:
    return [_text(item) for item in value] if isinstance(value, list) else [_text(value)]


def _text(value: Json) -> str | None:
    if isinstance(value, str):
        return value
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return encode(value) if isinstance(value, (int, float)) else None


def typed(text: str, field: Json) -> Json:
    """The one value of a scalar argument that has this text, if there is one."""
    options = [field, *field.get("anyOf", ())] if isinstance(field, dict) else []
    types = {kind for it in options if isinstance(it, dict) for kind in listed(it.get("type"))} - {None, "null"}
    if types == {"string"}:
        return text
    with suppress(InvalidInput):
        if types and types <= set(_SCALARS[1:]) and _text(value := parse(text)) == text:
            return value
    return None
