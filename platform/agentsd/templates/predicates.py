"""The tests on offer after `is`, and to filters such as `select`."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import cast

from jinja2 import pass_context, tests

from agentsd.contracts.values import Json
from agentsd.templates.context import Filter, Render, defined
from agentsd.templates.failures import kind_of
from agentsd.templates.limits import ITEM_STEPS
from agentsd.templates.operators import compared, searched

_NOT_ABOUT_JSON = frozenset({"callable", "escaped", "filter", "sameas", "test"})


def _metered(name: str) -> Filter:
    test = cast(Filter, tests.TESTS[name])
    pay = searched if name == "in" else compared

    @pass_context
    def apply(render: Render, value: Json, /, *args: Json) -> Json:
        render.spend(ITEM_STEPS)
        defined(value)
        if name in ("even", "odd", "divisibleby") and not isinstance(value, int | float):
            raise ValueError(f"expected a number, but got {kind_of(value)}")  # on text, their `%` would format
        if name in ("lower", "upper"):
            compared(render, value)
        return test(value, *[pay(render, argument) for argument in args])

    return apply


@pass_context
def _contains(render: Render, value: Json, part: Json) -> Json:
    """`in` the other way round, for `selectattr`."""
    return TESTS["in"](render, part, defined(value))


TESTS: Mapping[str, Filter] = MappingProxyType(
    {name: _metered(name) for name in tests.TESTS if name not in _NOT_ABOUT_JSON}
    | {"contains": _contains}
    | {"defined": tests.test_defined, "undefined": tests.test_undefined, "null": _metered("none")}
)
