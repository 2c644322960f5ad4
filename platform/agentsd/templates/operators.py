"""Arithmetic, comparison and `%` formatting, each paid for before it is done."""

import operator
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType

from agentsd.contracts.taming import brief
from agentsd.contracts.values import Json
from agentsd.templates.failures import kind_of
from agentsd.templates.limits import (
    CALL_STEPS,
    CHARACTERS_PER_STEP,
    MAX_INTEGER_BITS,
    Meter,
    checked_number,
    joined,
    size_of,
    text_of,
)

_ARITHMETIC: Mapping[str, Callable[[Json, Json], Json]] = MappingProxyType(
    {
        "+": operator.add,
        "-": operator.sub,
        "*": operator.mul,
        "/": operator.truediv,
        "//": operator.floordiv,
        "%": operator.mod,
        "**": operator.pow,
    }
)
_NUMBERS = (int, float)
_PLACEHOLDER = re.compile(r"%(?:\(([^()]*)\))?[-+ #0]*([0-9]*)(?:\.([0-9]*))?(.?)", re.DOTALL)


def calculate(meter: Meter, left: Json, symbol: str, right: Json) -> Json:
    meter.spend(CALL_STEPS)
    if isinstance(left, _NUMBERS) and isinstance(right, _NUMBERS):
        if symbol == "**" and isinstance(left, int) and (left.bit_length() - 1) * right > MAX_INTEGER_BITS:
            raise OverflowError
        return checked_number(_ARITHMETIC[symbol](left, right))

    match left, symbol, right:
        case (str(), "+", str()) | (list(), "+", list()):
            meter.reserve(_footprint(left) + _footprint(right))
        case (str() | list() as repeated, "*", int() as times) | (int() as times, "*", str() | list() as repeated):
            meter.reserve(_footprint(repeated) * times)
        case str(), "%", _:
            return formatted(meter, left, right)
        case _:
            hint = "; join text with ~, or convert it with `| int`" if str in (type(left), type(right)) else ""
            raise ValueError(f"cannot apply {symbol} to {kind_of(left)} and {kind_of(right)}{hint}")
    return _ARITHMETIC[symbol](left, right)


def _footprint(value: str | list[Json]) -> int:
    """A list takes a pointer's worth of memory for each item, however short the item is as JSON."""
    return len(value) if isinstance(value, str) else max(size_of(value), 8 * len(value))


def concatenate(meter: Meter, *values: Json) -> str:
    text = joined(map(text_of, values))
    meter.spend(CALL_STEPS + len(text) // CHARACTERS_PER_STEP)
    return text


def formatted(meter: Meter, pattern: str, values: Json) -> str:
    """`pattern % values`, where a list holds the values in order and a mapping holds them by name."""
    meter.spend(CALL_STEPS * pattern.count("%"))
    named = {}
    unnamed = False
    size = len(pattern)
    for name, width, precision, conversion in (found.groups() for found in _PLACEHOLDER.finditer(pattern)):
        if not conversion or conversion not in "sdiouxXeEfFgG%":
            raise ValueError(f"'%{conversion}' is not a placeholder; use %s, %d or %f, and %% for a percent sign")
        size += int(width or 0) + int(precision or 0)
        if name is None:
            unnamed |= conversion != "%"
        else:
            if not isinstance(values, dict) or name not in values:
                raise ValueError(f"there is no value for %({brief(name)})")
            named[name] = _printable(values[name])
            size += size_of(named[name])
    if named and unnamed:
        raise ValueError("either every placeholder has a name, or none does")

    ordered = () if named else tuple(map(_printable, values if isinstance(values, list) else [values]))
    meter.reserve(size + sum(map(size_of, ordered)))
    return pattern % (named or ordered)


def _printable(value: Json) -> Json:
    return value if type(value) in _NUMBERS else text_of(value)


def compared(meter: Meter, value: Json) -> Json:
    """The value, once reading all of it is paid for."""
    if isinstance(value, str | list | dict):
        meter.spend(size_of(value) // CHARACTERS_PER_STEP + (0 if isinstance(value, str) else len(value) // 4))
    return value


def searched(meter: Meter, value: Json) -> Json:
    """The right side of `in`. A mapping finds its keys without a search."""
    return value if isinstance(value, dict) else compared(meter, value)
