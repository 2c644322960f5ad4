"""Places in a manifest, and problems found at them."""

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from agentsd.contracts.values import Json
from agentsd.manifests.diagnostics import Severity

Place: TypeAlias = tuple[str | int, ...]
"""The keys and indexes that lead from the top of a manifest to a value."""


class Problem(NamedTuple):
    """Something wrong at a place in a manifest."""

    place: Place
    message: str
    hint: str | None = None
    severity: Severity = "error"
    at_key: bool = False
    offset: int | None = None
    """How far into the text at `place` the problem lies."""


def format_place(place: Place) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in place).removeprefix(".")


def texts(value: Json, place: Place = ()) -> Iterator[tuple[Place, str]]:
    """Every string in a value, with its place."""
    if isinstance(value, str):
        yield place, value
    elif isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts(item, (*place, key))


def holds(value: Json, key: str | int) -> bool:
    """Whether the value is a mapping or a list with that key or index."""
    return (isinstance(value, dict) and key in value) or (isinstance(value, list) and key in range(len(value)))


def value_at(value: Json, place: Place) -> Json:
    """What stands at a place, or None if there is no such place."""
    for key in place:
        value = value[key] if holds(value, key) else None
    return value
