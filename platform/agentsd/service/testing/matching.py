"""Compares what a test gives with what a run has."""

import difflib

import msgspec

from agentsd.contracts.values import Json, as_text, encode
from agentsd.manifests.fields import listed

_MAX_DIFF_LINES = 80


def same(wanted: Json, found: Json) -> bool:
    """Equal as JSON, in which true is not 1."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return wanted.keys() == found.keys() and all(same(it, found[key]) for key, it in wanted.items())
    if isinstance(wanted, list) and isinstance(found, list):
        return len(wanted) == len(found) and all(map(same, wanted, found))
    return isinstance(wanted, bool) == isinstance(found, bool) and bool(wanted == found)


def has_keys(wanted: Json, found: Json) -> bool:
    """Like `same`, but a mapping may have more keys than are wanted."""
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(key in found and has_keys(it, found[key]) for key, it in wanted.items())
    return same(wanted, found)


def contains(wanted: Json, found: Json) -> bool:
    """Whether it is a part of the text, some of the mapping's keys, or some of the list's elements, at any depth."""
    if isinstance(found, str) and isinstance(wanted, (str, list)):
        return all(as_text(part) in found for part in listed(wanted))
    if isinstance(found, list):
        parts = listed(wanted)
        return all(any(contains(part, item) for item in found) for part in parts)
    if isinstance(wanted, dict) and isinstance(found, dict):
        return all(key in found and contains(it, found[key]) for key, it in wanted.items())
    return same(wanted, found)


def diff(wanted: Json, found: Json) -> str:
    """Lines that start with `-` were expected, and those with `+` were found."""
    texts = isinstance(wanted, str) and isinstance(found, str) and wanted.split() != found.split()
    sides = [
        (it if texts else msgspec.json.format(msgspec.json.encode(it, order="sorted")).decode()).splitlines()
        for it in (wanted, found)
    ]
    lines = list(difflib.unified_diff(sides[0], sides[1], lineterm=""))[2:]
    shown = [line if line[0] != "@" else "…" for line in lines[1:]] or [f"-{encode(wanted)}", f"+{encode(found)}"]
    return "\n".join(shown[:_MAX_DIFF_LINES] + ["…"] * (len(shown) > _MAX_DIFF_LINES))
