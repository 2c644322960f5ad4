"""Paths such as `steps.a.items[0]`: following one, and recognising templates that hold nothing else."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from agentsd.contracts.errors import suggestion
from agentsd.contracts.taming import brief
from agentsd.contracts.values import Json
from agentsd.templates.failures import kind_of

FUNCTIONS = frozenset({"dict", "namespace", "range"})
_RESERVED = FUNCTIONS | {"true", "false", "none", "null", "True", "False", "None", "not", "self"}

_NAME = r"[A-Za-z_][A-Za-z0-9_]*"
_INDEX = r"(?:0|[1-9][0-9]{0,8})"
_KEY = rf"""\.{_NAME}|\.{_INDEX}|\[-?{_INDEX}\]|\['[\w ./:@-]*'\]|\["[\w ./:@-]*"\]"""
_KEYS = re.compile(_KEY)
_OPENER = re.compile(r"\{[{%]")
_SLOT = re.compile(rf"\{{\{{\s*({_NAME})((?:{_KEY})*)\s*\}}\}}")
_MOST_SUGGESTED = 1000


class Slot(NamedTuple):
    """A `{{ path }}` and the literal text before it."""

    before: str
    tag: str
    path: tuple[str | int, ...]
    offset: int


class Outline(NamedTuple):
    """A template that holds only literal text and constant paths."""

    slots: tuple[Slot, ...]
    tail: str

    @property
    def expression(self) -> bool:
        return len(self.slots) == 1 and not (self.slots[0].before + self.tail).strip()


def is_template(text: str) -> bool:
    """Whether the text holds a tag. Any other text is literal."""
    return "{{" in text or "{%" in text


def outline(text: str) -> Outline | None:
    """The text's outline, or None if it takes Jinja to read it."""
    slots = []
    position = 0
    while opener := _OPENER.search(text, position):
        tag = _SLOT.match(text, opener.start())
        if not tag or tag[1] in _RESERVED:
            return None
        path = (tag[1], *map(_key, _KEYS.findall(tag[2])))
        slots.append(Slot(text[position : tag.start()], tag[0], path, tag.start(1)))
        position = tag.end()
    return Outline(tuple(slots), text[position:])


def _key(access: str) -> str | int:
    if access[-1] != "]":
        return int(access[1:]) if access[1].isdigit() else access[1:]
    return access[2:-2] if access[1] in "'\"" else int(access[1:-1])


class Missing(Exception):
    """A path that leads nowhere. The message is worked out only if it is shown, since `default` may catch this."""

    def __init__(self, holder: Json, key: Json, trail: Sequence[Json]) -> None:
        self.holder = holder
        self.key = key
        self.trail = trail

    def __str__(self) -> str:
        problem = f"{_spell([*self.trail, self.key])} is missing"
        if isinstance(self.holder, Mapping):
            known = self.holder if len(self.holder) <= _MOST_SUGGESTED else ()
            hint = suggestion(brief(str(self.key)), map(brief, known))
            return f"{problem}; {hint}" if hint else problem
        length = f" of length {len(self.holder)}" if isinstance(self.holder, list | str) else ""
        return f"{problem}: {_spell(self.trail)} is {kind_of(self.holder)}{length}"


def lookup(value: Json, path: Sequence[Json], trail: tuple[str, ...] = ()) -> Json:
    """Follow a path by keys and indexes, never by attributes. `trail` is what the author calls `value`."""
    depth = 0
    try:
        for key in path:
            value = value[key]
            depth += 1
    except (LookupError, TypeError):
        raise Missing(value, key, (*trail, *path[:depth])) from None
    return value


def _spell(path: Sequence[Json]) -> str:
    root, *keys = path
    accesses = (f".{key}" if isinstance(key, str) and key.isidentifier() else f"[{key!r}]" for key in keys)
    return str(root) + "".join(map(brief, accesses))
