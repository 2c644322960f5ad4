"""The filters on offer: Jinja's where they suit JSON, ours where they do not, and all of them metered.

Each takes the render's context first, and gives a JSON value or, as `first` may, an undefined.
"""

import base64
import html
import json
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from urllib.parse import quote, urlencode

from jinja2.filters import do_default

from agentsd.contracts.taming import brief
from agentsd.contracts.values import Json, encode, parse
from agentsd.templates.adapters import (
    growing,
    mapping,
    metered,
    on_items,
    on_mapping,
    on_text,
    ordering,
    pairs,
    reading,
    standalone,
    stock,
    text_method,
    wrapping,
)
from agentsd.templates.context import Filter, Render
from agentsd.templates.dates import age, format_date, shift
from agentsd.templates.likeness import distinct, overlap, similarity, words
from agentsd.templates.limits import (
    CALL_STEPS,
    joined,
    size_of,
    text_of,
)
from agentsd.templates.links import keep_links, url_key, url_parts
from agentsd.templates.markup import from_xml
from agentsd.templates.methods import call_function, call_method, iterated
from agentsd.templates.operators import formatted


def _batch(render: Render, value: Json, linecount: int, fill_with: Json = None) -> Json:
    if linecount < 1:
        raise ValueError("a batch must hold at least one item")
    if fill_with is not None:
        render.reserve(linecount * max(size_of(fill_with), 8))
    return stock("batch")(render, value, linecount, fill_with)


def _slice(render: Render, value: Json, slices: int, fill_with: Json = None) -> Json:
    render.spend(abs(slices) * CALL_STEPS)
    return growing(stock("slice"))(render, value, slices, fill_with)


def _join(render: Render, value: Json, d: Json = "", attribute: Json = None) -> Json:
    if attribute is not None:
        value = FILTERS["map"](render, value, attribute=attribute)
    return call_method(render, text_of(d), "join", value)


def _sum(render: Render, value: Json, attribute: Json = None, start: Json = 0) -> Json:
    if not isinstance(start, int | float):
        raise ValueError("sum adds numbers; join lists with `| flatten`")
    return stock("sum")(render, value, attribute, start)


def _flatten(render: Render, value: Json) -> Iterator[Json]:
    for item in value:
        yield from iterated(render, item, 1) if isinstance(item, list) else [item]


def _zip(render: Render, value: Json, *others: Json) -> Json:
    """Columns as rows: a list of lists gives lists, and a mapping of lists gives mappings.

    With arguments, the value is the first column and they are the rest.
    """
    value = [value, *others] if others else value
    columns = list(value.values()) if isinstance(value, dict) else value
    if not all(isinstance(column, list) for column in columns) or len(set(map(len, columns))) > 1:
        raise ValueError("zip takes lists of one length")
    rows = zip(*(iterated(render, column, 1) for column in columns), strict=True)
    return render.weigh(dict(zip(value, row, strict=True)) if isinstance(value, dict) else list(row) for row in rows)


def _merge(render: Render, value: Json, other: Json = None, /, **fields: Json) -> Json:
    return call_function(render, "dict", mapping(value) | ({} if other is None else mapping(other)), **fields)


def _pick(render: Render, value: Json, *keys: str) -> Json:
    return {key: value[key] for key in iterated(render, list(keys), 1) if key in mapping(value)}


def _number(name: str) -> Filter:
    """Jinja's gives 0 for what is not a number, so that `1,200` would pass for a small amount."""
    convert = stock(name)

    @wrapping(convert)
    def apply(render: Render, value: Json, default: Json = ..., *args: Json, **kwargs: Json) -> Json:
        if (number := convert(render, value, default, *args, **kwargs)) is ...:
            raise ValueError(f"{brief(encode(value))} is not a number; `{name}(0)` would take it for 0")
        return number

    return apply


def _round(render: Render, value: Json, precision: int = 0, method: str = "common") -> Json:
    if abs(precision) > 300:
        raise OverflowError
    return stock("round")(render, value, precision, method)


def _indent(render: Render, text: str, width: int | str = 4, first: bool = False, blank: bool = False) -> Json:
    lines = len(text.splitlines()) + 1
    render.reserve(len(text) + lines * (len(width) if isinstance(width, str) else width))
    return stock("indent")(render, text, width, first, blank)


def _replace(render: Render, text: str, old: Json, new: Json, count: int = -1) -> Json:
    return call_method(render, text, "replace", text_of(old), text_of(new), count)


def _truncate(
    render: Render, text: str, length: int = 255, killwords: bool = False, end: str = "...", leeway: int = 0
) -> Json:
    return stock("truncate")(render, text, length, killwords, end, leeway)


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


def _filters() -> dict[str, Filter]:
    filters = {name: stock(name) for name in ("abs", "count", "first", "last", "length")}
    filters |= {name: reading(_number(name), 4) for name in ("float", "int")}
    filters |= {name: text_method(name) for name in ("capitalize", "lower", "split", "upper")}
    filters |= {name: on_text(stock(name), 1) for name in ("title", "wordcount")}
    filters |= {name: on_items(stock(name), 1) for name in ("list", "reverse")}
    filters |= {name: on_items(stock(name)) for name in ("reject", "rejectattr", "select", "selectattr")}
    filters |= {name: ordering(on_items(stock(name))) for name in ("max", "min", "sort", "unique")}
    filters |= {
        "age": reading(standalone(age), 1),
        "b64decode": on_text(standalone(lambda text: base64.b64decode("".join(text.split()), validate=True).decode())),
        "b64encode": on_text(standalone(lambda text: base64.b64encode(text.encode()).decode())),
        "batch": on_items(_batch),
        "center": lambda render, value, width=80: call_method(render, text_of(value), "center", width),
        "date": reading(standalone(format_date), 1),
        "dictsort": ordering(on_mapping(pairs(stock("dictsort")))),
        "distinct": on_items(distinct),
        "escape": on_text(standalone(html.escape)),
        "filesizeformat": reading(stock("filesizeformat"), 4),
        "flatten": on_items(_flatten),
        "format": on_text(_format),
        "fromjson": on_text(standalone(parse), 2),
        "fromxml": on_text(standalone(from_xml), 1),
        "groupby": ordering(on_items(pairs(stock("groupby")))),
        "indent": on_text(_indent, 4),
        "items": on_mapping(pairs(stock("items"))),
        "join": _join,
        "keeplinks": reading(on_text(standalone(keep_links)), 1),
        "keys": on_mapping(lambda render, value: value.keys()),
        "map": on_items(growing(stock("map"))),
        "merge": _merge,
        "overlap": overlap,
        "pick": _pick,
        "replace": on_text(_replace),
        "round": _round,
        "shift": reading(standalone(shift), 1),
        "similarity": similarity,
        "slice": on_items(_slice),
        "string": standalone(text_of),
        "sum": on_items(_sum),
        "tojson": standalone(_tojson),
        "trim": lambda render, value, chars=None: call_method(render, text_of(value), "strip", chars),
        "truncate": on_text(_truncate),
        "urlencode": reading(standalone(_urlencode), 2),
        "urlkey": on_text(standalone(url_key), 1),
        "urlparts": on_text(standalone(url_parts), 1),
        "values": on_mapping(lambda render, value: value.values()),
        "words": words,
        "zip": on_items(_zip),
    }
    filters["e"] = filters["escape"]
    filters = {name: metered(function) for name, function in filters.items()}
    return filters | {"default": do_default, "d": do_default}


FILTERS: Mapping[str, Filter] = MappingProxyType(_filters())
