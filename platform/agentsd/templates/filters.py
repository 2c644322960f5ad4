"""The filters and tests on offer: Jinja's where they suit JSON, ours where they do not, and all of them metered.

Each takes the render's context first, and gives a JSON value or, as `first` may, an undefined.
"""

import base64
import html
import json
from collections.abc import Callable, Iterator, Mapping
from types import MappingProxyType
from typing import Any, TypeAlias
from urllib.parse import quote, urlencode

from jinja2 import Undefined, pass_context
from jinja2.defaults import DEFAULT_FILTERS, DEFAULT_TESTS
from jinja2.runtime import Context

from agentsd.contracts.values import Json, encode, parse
from agentsd.templates.dates import format_date, shift
from agentsd.templates.failures import kind_of
from agentsd.templates.limits import (
    CALL_STEPS,
    CHARACTERS_PER_STEP,
    ITEM_STEPS,
    Meter,
    checked_number,
    joined,
    size_of,
    text_of,
)
from agentsd.templates.methods import call_method, iterated
from agentsd.templates.operators import compared, formatted, searched

Filter: TypeAlias = Callable[..., Json]


class Render(Context, Meter):
    """One render: its scope, and the work it may still do."""


def defined(value: Json) -> Json:
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()  # documented by Jinja, despite its name
    return value


def _jinja(name: str) -> Filter:
    """Jinja's filter, taking the context first whatever part of it the filter needs."""
    function: Filter = DEFAULT_FILTERS[name]  # type: ignore[assignment]
    match getattr(getattr(function, "jinja_pass_arg", None), "name", None):
        case "context":
            return function
        case "eval_context":
            return lambda render, *args, **kwargs: function(render.eval_ctx, *args, **kwargs)
        case "environment":
            return lambda render, *args, **kwargs: function(render.environment, *args, **kwargs)
    return _plain(function)


def _plain(function: Filter) -> Filter:
    return lambda render, *args, **kwargs: function(*args, **kwargs)


def _method(name: str) -> Filter:
    return lambda render, value, *args, **kwargs: call_method(render, text_of(value), name, *args, **kwargs)


def _on_text(function: Filter, characters_per_step: int = CHARACTERS_PER_STEP) -> Filter:
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        text = text_of(value)
        render.spend(len(text) // characters_per_step)
        return function(render, text, *args, **kwargs)

    return apply


def _on_items(function: Filter, steps_each: int = ITEM_STEPS) -> Filter:
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        result = function(render, iterated(render, value, steps_each), *args, **kwargs)
        return list(result) if isinstance(result, Iterator) else result

    return apply


def _on_mapping(function: Filter) -> Filter:
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        if not isinstance(value, dict):
            raise ValueError(f"expected a mapping, but got {kind_of(value)}")
        return list(function(render, iterated(render, value, ITEM_STEPS), *args, **kwargs))

    return apply


def _pairs(function: Filter) -> Filter:
    return lambda *args, **kwargs: [[defined(key), value] for key, value in function(*args, **kwargs)]


def _growing(function: Filter) -> Filter:
    """For a filter whose items may be larger than those it was given."""
    return lambda render, *args, **kwargs: render.weigh(map(defined, function(render, *args, **kwargs)))


def _batch(render: Render, value: Json, linecount: int, fill_with: Json = None) -> Json:
    if linecount < 1:
        raise ValueError("a batch must hold at least one item")
    if fill_with is not None:
        render.reserve(linecount * max(size_of(fill_with), 8))
    return _jinja("batch")(render, value, linecount, fill_with)


def _slice(render: Render, value: Json, slices: int, fill_with: Json = None) -> Json:
    render.spend(abs(slices) * CALL_STEPS)
    return _growing(_jinja("slice"))(render, value, slices, fill_with)


def _join(render: Render, value: Json, d: Json = "", attribute: Json = None) -> Json:
    if attribute is not None:
        value = FILTERS["map"](render, value, attribute=attribute)
    return call_method(render, text_of(d), "join", value)


def _sum(render: Render, value: Json, attribute: Json = None, start: Json = 0) -> Json:
    if not isinstance(start, int | float):
        raise ValueError("sum adds numbers; join lists with `| flatten`")
    return _jinja("sum")(render, value, attribute, start)


def _flatten(render: Render, value: Json) -> Iterator[Json]:
    for item in value:
        yield from iterated(render, item, 1) if isinstance(item, list) else [item]


def _round(render: Render, value: Json, precision: int = 0, method: str = "common") -> Json:
    if abs(precision) > 300:
        raise OverflowError
    return _jinja("round")(render, value, precision, method)


def _indent(render: Render, text: str, width: int | str = 4, first: bool = False, blank: bool = False) -> Json:
    lines = len(text.splitlines()) + 1
    render.reserve(len(text) + lines * (len(width) if isinstance(width, str) else width))
    return _jinja("indent")(render, text, width, first, blank)


def _replace(render: Render, text: str, old: Json, new: Json, count: int = -1) -> Json:
    return call_method(render, text, "replace", text_of(old), text_of(new), count)


def _truncate(
    render: Render, text: str, length: int = 255, killwords: bool = False, end: str = "...", leeway: int = 0
) -> Json:
    return _jinja("truncate")(render, text, length, killwords, end, leeway)


def _format(render: Render, pattern: str, /, *args: Json, **kwargs: Json) -> str:
    return formatted(render, pattern, kwargs or list(args))


def _tojson(value: Json, indent: int | None = None) -> str:
    if indent is None:
        return encode(value)
    if not 0 <= indent <= 16:
        raise ValueError("the indent must be between 0 and 16")
    return joined(json.JSONEncoder(ensure_ascii=False, indent=indent).iterencode(value))


def _urlencode(value: Json) -> str:
    """Unlike Jinja's, this escapes `/` too, so that a value stays one segment of a path."""
    if isinstance(value, dict | list):
        pairs = value.items() if isinstance(value, dict) else value
        return urlencode([(text_of(key), text_of(item)) for key, item in pairs])
    return quote(text_of(value), safe="")


def _reading(function: Filter, characters_per_step: int) -> Filter:
    """For a filter that reads the whole of its value and its arguments."""

    def apply(render: Render, /, *args: Json, **kwargs: Json) -> Json:
        render.spend(sum(map(size_of, (*args, *kwargs.values()))) // characters_per_step)
        return function(render, *args, **kwargs)

    return apply


def _metered(function: Filter) -> Filter:
    @pass_context
    def apply(render: Render, value: Json, /, *args: Json, **kwargs: Json) -> Json:
        render.spend(CALL_STEPS)
        result = function(render, value, *args, **kwargs)
        if isinstance(result, str):
            if result is not value:
                render.reserve(len(result))
        elif isinstance(result, int | float):
            checked_number(result)
        return result

    return apply


def _filters() -> dict[str, Filter]:
    filters = {name: _jinja(name) for name in ("abs", "count", "first", "last", "length")}
    filters |= {name: _reading(_jinja(name), 4) for name in ("filesizeformat", "float", "int")}
    filters |= {name: _method(name) for name in ("capitalize", "lower", "split", "upper")}
    filters |= {name: _on_text(_jinja(name), 1) for name in ("title", "wordcount")}
    filters |= {name: _on_items(_jinja(name), 1) for name in ("list", "reverse")}
    filters |= {name: _on_items(_jinja(name)) for name in ("reject", "rejectattr", "select", "selectattr")}
    filters |= {name: _on_items(_jinja(name), 4 * ITEM_STEPS) for name in ("max", "min", "sort", "unique")}
    filters |= {
        "b64decode": _on_text(_plain(lambda text: base64.b64decode("".join(text.split()), validate=True).decode())),
        "b64encode": _on_text(_plain(lambda text: base64.b64encode(text.encode()).decode())),
        "batch": _on_items(_batch),
        "center": lambda render, value, width=80: call_method(render, text_of(value), "center", width),
        "date": _reading(_plain(format_date), 1),
        "dictsort": _on_mapping(_pairs(_jinja("dictsort"))),
        "escape": _on_text(_plain(html.escape)),
        "flatten": _on_items(_flatten),
        "format": _on_text(_format),
        "fromjson": _on_text(_plain(parse), 2),
        "groupby": _on_items(_pairs(_jinja("groupby")), 8 * ITEM_STEPS),
        "indent": _on_text(_indent, 4),
        "items": _on_mapping(_pairs(_jinja("items"))),
        "join": _join,
        "keys": _on_mapping(_plain(dict.keys)),
        "map": _on_items(_growing(_jinja("map"))),
        "replace": _on_text(_replace),
        "round": _round,
        "shift": _reading(_plain(shift), 1),
        "slice": _on_items(_slice),
        "string": _plain(text_of),
        "sum": _on_items(_sum),
        "tojson": _plain(_tojson),
        "trim": lambda render, value, chars=None: call_method(render, text_of(value), "strip", chars),
        "truncate": _on_text(_truncate),
        "urlencode": _reading(_plain(_urlencode), 2),
        "values": _on_mapping(_plain(dict.values)),
    }
    filters["e"] = filters["escape"]
    default: Any = DEFAULT_FILTERS["default"]
    return {name: _metered(function) for name, function in filters.items()} | {"default": default, "d": default}


def _metered_test(name: str) -> Filter:
    test: Filter = DEFAULT_TESTS[name]  # type: ignore[assignment]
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


def _tests() -> dict[str, Filter]:
    names = DEFAULT_TESTS.keys() - {"callable", "escaped", "filter", "test", "sameas"}
    tests = {name: _metered_test(name) for name in names}
    return tests | {name: DEFAULT_TESTS[name] for name in ("defined", "undefined")} | {"null": tests["none"]}


FILTERS: Mapping[str, Filter] = MappingProxyType(_filters())
TESTS: Mapping[str, Filter] = MappingProxyType(_tests())
