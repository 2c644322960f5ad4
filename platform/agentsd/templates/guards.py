"""Works out which paths a condition looks for, so that their use under it raises no false alarm."""

from collections.abc import Mapping
from typing import TypeAlias

from jinja2 import nodes

from agentsd.templates.findings import Path
from agentsd.templates.syntax import DEFAULT_FILTERS, DEFINED_TESTS, accesses, constant_key

Guards: TypeAlias = frozenset[Path]
"""The paths whose presence the enclosing conditions test."""


def tested_by(condition: nodes.Node | None, bound: Mapping[str, Guards]) -> Guards:
    """The paths that a condition looks for. Either outcome counts, which errs on the side of no false alarm."""
    match condition:
        case None:
            return frozenset()
        case nodes.Name(name=name):
            return bound.get(name, frozenset())
        case nodes.Filter() | nodes.Test() if condition.name in DEFAULT_FILTERS | DEFINED_TESTS:
            if condition.node and (path := path_of(condition.node)):
                return frozenset([path])
        case (
            nodes.Compare(expr=key, ops=[nodes.Operand(op="in" | "notin", expr=holder)])
            | nodes.Test(node=key, name="in", args=[holder])
        ):
            while isinstance(holder, nodes.Filter) and holder.node:
                holder = holder.node
            if path := path_of(holder):
                return frozenset([(*path, constant_key(key))])
    return frozenset().union(*(tested_by(child, bound) for child in condition.iter_child_nodes()))


def path_of(node: nodes.Node) -> Path | None:
    root, keys = accesses(node)
    return (root.name, *map(constant_key, keys)) if isinstance(root, nodes.Name) else None


def covers(guards: Guards, path: Path) -> bool:
    """Whether a tested path leads to this one, or this one to it."""
    return any(all(tested in (None, key) for key, tested in zip(path, guard, strict=False)) for guard in guards)
