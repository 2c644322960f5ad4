"""Writes a new value as a person would, to stand inside text that is already there."""

import re
from typing import NamedTuple

from agentsd.contracts.values import Json, encode

_PLAIN = re.compile(r"(?!(?i:null|true|false|yes|no|on|off)$)([^\W\d]|/|(\d+[smhd])+$)(?!.*(: | #|[: ]$)).*")
_FLOW_MARKS = re.compile(r"[,\[\]{}:?]")
_SHORT_LIST = 60


class Spelled(NamedTuple):
    head: str
    """What follows the colon, on its line."""
    body: str = ""
    """The lines below that, each after a line break."""


def inline(value: Json, quote: str = "", *, flow: bool = False) -> str:
    """On one line. Text keeps its `quote` if it can, and `flow` says that it stands in brackets."""
    if isinstance(value, dict):
        pairs = (f"{inline(key, flow=True)}: {inline(item, flow=True)}" for key, item in value.items())
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(inline(item, flow=True) for item in value)}]"
    if not isinstance(value, str):
        return encode(value)
    if value.isprintable() and quote != '"':
        if quote != "'" and _PLAIN.fullmatch(value) and not (flow and _FLOW_MARKS.search(value)):
            return value
        if quote == "'" or ('"' in value and "'" not in value):
            return "'" + value.replace("'", "''") + "'"
    return "".join(it if it.isprintable() else f"\\U{ord(it):08x}" for it in encode(value))


def spelled(value: Json, indent: int, step: int, style: str = "") -> Spelled:
    """`indent` is that of its own lines, `step` that of each level below, and `style` that of what it replaces."""
    margin = "\n" + " " * indent
    if isinstance(value, str) and ("\n" in value or style in ("|", ">")) and _is_prose(value):
        lines = value.removesuffix("\n").split("\n")
        return Spelled("|" if value.endswith("\n") else "|-", "".join(margin + it if it else "\n" for it in lines))
    if isinstance(value, dict) and value and style != "flow":
        return Spelled("", "".join(margin + entry(key, item, indent, step) for key, item in value.items()))
    if isinstance(value, list) and len(inline(value)) > _SHORT_LIST and style != "flow":
        return Spelled("", "".join(margin + entry(0, item, indent, step) for item in value))
    return Spelled(inline(value, style))


def entry(key: str | int, value: Json, indent: int, step: int, style: str = "") -> str:
    """A key or a dash at the column `indent`, with its value."""
    is_item = isinstance(key, int)
    head, body = spelled(value, indent + (2 if is_item else step), step, style)
    if style == "flow":
        head, body = inline(value), ""
    if is_item:
        return f"- {head}{body}" if head else f"- {body.lstrip()}"
    return f"{inline(key)}: {head}".rstrip() + body


def _is_prose(text: str) -> bool:
    return text.replace("\n", "").isprintable() and bool(text[:1].strip()) and not text.endswith("\n\n")
