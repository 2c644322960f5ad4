"""Traces a value to its place in the scope, through local names and the filters that only choose among items."""

from collections.abc import Mapping
from typing import TypeAlias

from jinja2 import nodes

from agentsd.contracts.values import MAX_DEPTH
from agentsd.templates.findings import Path
from agentsd.templates.syntax import DEFINED_TESTS, accesses, constant_key

Origins: TypeAlias = Mapping[str, Path | None]
"""Where the value of each local name comes from, if that is known."""

_ONE_ITEM = ("first", "last", "max", "min")
_SOME_ITEMS = ("distinct", "list", "reject", "rejectattr", "reverse", "select", "selectattr", "sort", "unique")
_ATTRIBUTE_FIRST = ("distinct", "groupby", "rejectattr", "selectattr", "sum")


def origin(node: nodes.Node, local: Origins) -> Path | None:
    root, keys = accesses(node)
    match root:
        case nodes.Name(name=name):
            start = local.get(name, (name,))
        case nodes.Filter(node=nodes.Node() as items) if root.name in _ONE_ITEM:
            start = item_origin(items, local)
        case _:
            start = None
    if start is None or len(start) + len(keys) > MAX_DEPTH:  # or a chain of names would take quadratic room
        return None
    return (*start, *map(constant_key, keys))


def item_origin(node: nodes.Node, local: Origins) -> Path | None:
    """That of any one item of a list."""
    match node:
        case nodes.Getitem(arg=nodes.Slice()):
            return item_origin(node.node, local)
        case nodes.Filter(name="map"):
            return found[0] if (found := attribute_origin(node, local)) else None
        case nodes.Filter(node=nodes.Node() as items) if node.name in _SOME_ITEMS:
            return None if _allows_for_absence(node) else item_origin(items, local)
    return (*path, None) if (path := origin(node, local)) else None


def attribute_origin(node: nodes.Filter, local: Origins) -> tuple[Path, int] | None:
    """That of the `attribute` which a filter needs of each item, with the offset of its name."""
    written = [it.value for it in node.kwargs if it.key == "attribute"] + node.args * (node.name in _ATTRIBUTE_FIRST)
    name = constant_key(written[0]) if written else None
    if not isinstance(name, str) or "," in name or not node.node or _allows_for_absence(node):
        return None
    keys = (int(key) if key.isdecimal() and len(key) < 10 else key for key in name.split("."))
    return ((*item, *keys), written[0].lineno) if (item := item_origin(node.node, local)) else None


def _allows_for_absence(node: nodes.Filter) -> bool:
    has_default = any(it.key == "default" for it in node.kwargs) or (node.name == "groupby" and len(node.args) > 1)
    return has_default or any(constant_key(it) in DEFINED_TESTS for it in node.args)
