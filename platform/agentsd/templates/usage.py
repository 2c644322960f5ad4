"""Checks how a template uses a filter or a test: its name, and the arguments that are written out."""

import inspect
from collections.abc import Callable, Collection, Iterator
from functools import cache

from jinja2 import nodes

from agentsd.contracts.errors import suggestion
from agentsd.templates.dates import format_date, shift
from agentsd.templates.filters import FILTERS
from agentsd.templates.findings import Flaw
from agentsd.templates.predicates import TESTS
from agentsd.templates.syntax import constant_key

_TEST_ARGUMENT = {"select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}
_ARGUMENTS_NEEDED = (
    dict.fromkeys(("age", "batch", "groupby", "keeplinks", "map", "merge", "overlap", "pick"), 1)
    | dict.fromkeys(("rejectattr", "selectattr", "shift", "similarity", "slice"), 1)
    | {"replace": 2}
)
_CONTEXTS = ("render", "context", "environment", "eval_ctx")
_ON_DATES: dict[str, Callable[..., str]] = {"date": format_date, "shift": shift}


def misuses(node: nodes.Filter | nodes.Test, offset: int) -> Iterator[Flaw]:
    """`offset` is that of its name."""
    if isinstance(node, nodes.Test):
        yield from unless_known("test", node.name, TESTS, offset)
        return
    yield from unless_known("filter", node.name, FILTERS, offset)

    needed = _ARGUMENTS_NEEDED.get(node.name, 0)
    if strangers := list(_unknown_keywords(node)):
        yield from strangers
    elif len(node.args) + len(node.kwargs) < needed and not (node.dyn_args or node.dyn_kwargs):
        message = f"the filter '{node.name}' needs {'an argument' if needed == 1 else f'{needed} arguments'}"
        yield Flaw(message, offset, f"write {node.name}({', '.join('…' * needed)})")
    elif node.name in _ON_DATES:
        yield from _tried_on_a_date(node, offset)

    for position, argument in enumerate(node.args):
        if isinstance(name := constant_key(argument), str):
            if (node.name, position) == ("map", 0):
                yield from unless_known("filter", name, FILTERS, argument.lineno)
            elif _TEST_ARGUMENT.get(node.name) == position:
                yield from unless_known("test", name, TESTS, argument.lineno)


def unless_known(what: str, name: str, known: Collection[str], offset: int, hint: str | None = None) -> Iterator[Flaw]:
    if name not in known:
        yield Flaw(f"unknown {what} '{name}'", offset, hint or suggestion(name, known))


def _unknown_keywords(node: nodes.Filter) -> Iterator[Flaw]:
    if node.kwargs and node.name in FILTERS:
        known = ("attribute", "default") if node.name == "map" and not node.args else _keywords(node.name)
        for keyword in node.kwargs if known is not None else ():
            yield from unless_known(f"argument of `{node.name}`", str(keyword.key), known or (), keyword.lineno)


@cache
def _keywords(name: str) -> tuple[str, ...] | None:
    """None if the filter takes any. Its first parameter, after a context, is the value."""
    parameters = [it for it in inspect.signature(FILTERS[name]).parameters.values() if it.name not in _CONTEXTS]
    return None if any(it.kind is it.VAR_KEYWORD for it in parameters) else tuple(it.name for it in parameters[1:])


def _tried_on_a_date(node: nodes.Filter, offset: int) -> Iterator[Flaw]:
    args, kwargs = list(map(constant_key, node.args)), {str(it.key): constant_key(it.value) for it in node.kwargs}
    if all(isinstance(it, str) for it in (*args, *kwargs.values())) and not (node.dyn_args or node.dyn_kwargs):
        try:
            _ON_DATES[node.name]("2030-01-31", *args, **kwargs)
        except ValueError as error:
            yield Flaw(str(error), offset)
        except TypeError:
            yield Flaw(f"the filter '{node.name}' does not take these arguments", offset)
