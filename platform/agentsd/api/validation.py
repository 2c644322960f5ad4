"""Checks a request's values against a type, and says what would have been right."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import inspect

from agentsd.contracts.errors import InvalidInput, suggestion
from agentsd.contracts.values import Json

_LONGEST_MESSAGE = 500


def checked(value: Json, shape: Any, *, strict: bool) -> Any:
    try:
        return msgspec.convert(value, shape, strict=strict)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).rpartition(" - at `$") if " - at `$" in str(error) else (str(error), "", "")
    kinds = list(_members(inspect.type_info(shape)))
    for step in re.findall(r"\.(\w+)|\[", place):
        kinds = [member for kind in kinds for inner in _within(kind, step) for member in _members(inner)]
    problem = problem[:_LONGEST_MESSAGE]
    message = f"`{place.strip('.`')}`: {problem}" if place else problem
    raise InvalidInput("; ".join(filter(None, (message, _hint(problem, kinds)))))


def _hint(problem: str, kinds: list[inspect.Type]) -> str | None:
    if stranger := re.match("Object contains unknown field `(.*)`", problem):
        fields = [it.encode_name for kind in kinds if isinstance(kind, inspect.StructType) for it in kind.fields]
        return suggestion(stranger[1], fields)
    choices = [it for kind in kinds if isinstance(kind, inspect.LiteralType) for it in kind.values]
    choices += [it.value for kind in kinds if isinstance(kind, inspect.EnumType) for it in kind.cls]
    return f"choose from: {', '.join(map(str, choices))}" if choices else None


def _members(kind: inspect.Type) -> Iterator[inspect.Type]:
    yield from kind.types if isinstance(kind, inspect.UnionType) else (kind,)


def _within(kind: inspect.Type, field: str) -> list[inspect.Type]:
    """The type of a field or, with no name, of the items."""
    if isinstance(kind, inspect.StructType):
        return [it.type for it in kind.fields if it.encode_name == field]
    if isinstance(kind, inspect.DictType):
        return [kind.value_type]
    return [kind.item_type] if isinstance(kind, inspect.CollectionType) else []
