"""JSON values: the only data that crosses a step, the journal or the wire."""

import hashlib
import json
from pathlib import PurePath
from typing import Any, TypeAlias

import msgspec

from agentsd.contracts.errors import InvalidInput

Json: TypeAlias = Any
"""None, a boolean, a number, text, or a list or text-keyed mapping of those."""

JsonObject: TypeAlias = dict[str, Json]

MAX_DEPTH = 64


def _convert(value: object) -> Json:
    if dump := getattr(value, "model_dump", None):
        return dump(mode="json")
    if isinstance(value, PurePath):
        return str(value)
    raise TypeError(f"a value of type {type(value).__name__} cannot be written as JSON")


_encode = msgspec.json.Encoder(enc_hook=_convert).encode
_encode_sorted = msgspec.json.Encoder(enc_hook=_convert, order="sorted").encode
decode = msgspec.json.Decoder().decode
"""Reads JSON that `encode` wrote. For JSON from outside, use `parse`."""


def encode(value: object) -> str:
    """Write a value as JSON. Dates, tuples, sets, dataclasses and pydantic models become their JSON forms.

    Half of a surrogate pair is not text and cannot be stored, so it becomes U+FFFD.
    """
    try:
        return _encode(value).decode()
    except UnicodeEncodeError:
        plain = msgspec.to_builtins(value, enc_hook=_convert)
        return _encode(json.loads(well_formed(json.dumps(plain, ensure_ascii=False)))).decode()


def well_formed(text: str) -> str:
    """The text with each lone surrogate replaced by U+FFFD."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def plain(value: object) -> Json:
    """The value as it would come back from the journal."""
    return decode(encode(value))


def as_json(value: object, complaint: str) -> Json:
    """A Python caller's value, within the limits of JSON from outside."""
    try:
        converted = plain(value)
    except (TypeError, ValueError, RecursionError) as error:
        raise InvalidInput(f"{complaint}: {error}") from None
    check_depth(converted)
    return converted


def parse(source: str | bytes) -> Json:
    """Read JSON from outside: a request, a file, a model."""
    try:
        value = decode(source)
    except (ValueError, RecursionError):
        value = _parse_slowly(source)
    openings = source.count("{") + source.count("[") if isinstance(source, str) else sum(map(source.count, b"{["))
    if openings > MAX_DEPTH:
        check_depth(value)
    return value


def _parse_slowly(source: str | bytes) -> Json:
    """It takes a byte order mark and half a surrogate pair, which `decode` refuses, and says where a fault is."""
    try:
        return plain(json.loads(source, parse_constant=_refuse_constant, parse_float=_finite))
    except RecursionError:
        raise _too_deep() from None
    except ValueError as error:
        raise InvalidInput(f"not valid JSON: {error}") from None


def check_depth(value: Json) -> None:
    """Refuse a value nested past the limit."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item for item in level if isinstance(item, (dict, list))]
        if not containers:
            return
        level = [child for item in containers for child in (item.values() if isinstance(item, dict) else item)]
    raise _too_deep()


def _too_deep() -> InvalidInput:
    return InvalidInput(f"the JSON is nested more than {MAX_DEPTH} levels deep")


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def _finite(text: str) -> float:
    number = float(text)
    if abs(number) == float("inf"):
        raise ValueError("a number is too large")
    return number


def digest(value: object) -> str:
    """A hash of the value that does not depend on the order of its keys."""
    return hashlib.sha256(_encode_sorted(value)).hexdigest()


def as_text(value: Json) -> str:
    """Text as it is, and any other value as JSON."""
    return value if isinstance(value, str) else encode(value)


def type_name(value: Json) -> str:
    """The value's type, as JSON Schema names it."""
    names = {bool: "boolean", int: "integer", float: "number", str: "string", list: "array", dict: "object"}
    return names.get(type(value), "null")
