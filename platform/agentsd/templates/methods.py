"""All that a template can call: three functions, the methods of text, and those of `loop`."""

from jinja2.runtime import LoopContext
from jinja2.utils import Namespace

from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import Json
from agentsd.templates.failures import kind_of
from agentsd.templates.limits import CALL_STEPS, CHARACTERS_PER_STEP, ITEM_STEPS, Meter, size_of, text_of

_TEXT_METHODS = frozenset(
    {"capitalize", "casefold", "lower", "title", "upper"}
    | {"center", "ljust", "rjust", "zfill"}
    | {"lstrip", "removeprefix", "removesuffix", "replace", "rstrip", "strip"}
    | {"join", "partition", "rpartition", "rsplit", "split", "splitlines"}
    | {"count", "endswith", "find", "startswith"}
    | {"isalnum", "isalpha", "isdigit", "islower", "isspace", "isupper"}
)
_LOOP_METHODS = frozenset({"changed", "cycle"})
METHODS = _TEXT_METHODS | _LOOP_METHODS
LOOP_FIELDS = ("index", "index0", "revindex", "revindex0", "first", "last", "length", "previtem", "nextitem")
_LONGEST_RANGE = 1_000_000


def method_hint(name: str) -> str | None:
    """What to write instead of a method that cannot be called."""
    match name:
        case "items" | "keys" | "values":
            return f"on a mapping, .{name} is the key '{name}'; write VALUE | {name}"
        case "get":
            return "write VALUE.key | default(FALLBACK)"
        case "format":
            return "write '%s of %s' | format(A, B), or join text with ~"
        case "strftime" | "isoformat":
            return "write VALUE | date('%Y-%m-%d')"
        case "append" | "extend" | "insert" | "update" | "pop" | "remove" | "clear" | "sort" | "setdefault":
            return "values cannot be changed; build a new one with +, dict() or a filter"
    return suggestion(name, METHODS)


def call_method(meter: Meter, receiver: Json, name: str, /, *args: Json, **kwargs: Json) -> Json:
    if isinstance(receiver, LoopContext) and name in _LOOP_METHODS:
        return getattr(receiver, name)(*meter.weigh(args))
    if not isinstance(receiver, str) or name not in _TEXT_METHODS:
        raise ValueError(f"{kind_of(receiver)} has no method '{name}'")

    meter.spend(CALL_STEPS + (len(receiver) + sum(map(size_of, args))) // CHARACTERS_PER_STEP)
    match name, args:
        case "center" | "ljust" | "rjust" | "zfill", [int() as width, *_]:
            meter.reserve(width)
        case "replace", [str() as old, str() as new, *most]:
            found = receiver.count(old)
            times = min(found, most[0]) if most and most[0] >= 0 else found
            meter.reserve(len(receiver) + times * (len(new) - len(old)))
        case "join", [items]:
            args = ([text_of(item) for item in iterated(meter, items, ITEM_STEPS)],)
            meter.reserve(sum(map(len, args[0])) + len(receiver) * len(items))
        case "strip" | "lstrip" | "rstrip", [str() as characters]:
            meter.spend(len(receiver) * (len(characters) // 64) // CHARACTERS_PER_STEP)
        case "startswith" | "endswith", [list() as choices, *bounds]:
            args = (tuple(choices), *bounds)

    result = getattr(receiver, name)(*args, **kwargs)
    if isinstance(result, list | tuple):
        meter.spend(len(result))
        return list(result)
    return result


def call_function(meter: Meter, name: str, /, *args: Json, **kwargs: Json) -> Json:
    meter.spend(CALL_STEPS)
    if name == "range":
        numbers = range(*args, **kwargs)
        if numbers[_LONGEST_RANGE:] or max(abs(numbers.start), abs(numbers.stop)).bit_length() > 64:
            raise ValueError(f"the range is too large (over {_LONGEST_RANGE:,} numbers, or numbers over 64 bits)")
        meter.spend(len(numbers) * ITEM_STEPS)
        return list(numbers)
    fields = keyed(dict(*args, **kwargs))
    meter.weigh([*fields, *fields.values()])
    return Namespace(fields) if name == "namespace" else fields


def keyed(mapping: dict[Json, Json]) -> dict[str, Json]:
    """The mapping, if JSON can hold its keys."""
    for key in mapping:
        if not isinstance(key, str):
            raise ValueError(f"a mapping's keys must be text, not {kind_of(key)}")
    return mapping


def iterated(meter: Meter, value: Json, steps_each: int) -> Json:
    """The value, once a pass over it is paid for."""
    if not isinstance(value, list | dict | str):
        raise ValueError(f"expected a list, but got {kind_of(value)}")
    meter.spend(len(value) * steps_each)
    return value
