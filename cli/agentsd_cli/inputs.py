"""Reads values that were typed on the command line or saved in a file."""

import sys
from contextlib import suppress
from pathlib import Path

from agentsd.compiler.checks.shapes import types_of
from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.contracts.values import Json, JsonObject, parse, type_name


def read_inputs(declared: JsonObject, pairs: list[str], file: Path | None) -> JsonObject:
    inputs = _from_file(file) if file else {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise InvalidInput(f"--input takes NAME=VALUE, not '{pair}'")
        if name not in declared:
            raise InvalidInput(unknown("input", name, declared))
        inputs[name] = _by_type(name, text, types_of(declared[name]))
    return inputs


def _by_type(name: str, text: str, types: set[str] | None) -> Json:
    """Where text is allowed, what was typed is that text: `007` and `true` are not reinterpreted.

    Where any number is allowed too, as for a duration, a number in its plainest spelling is that number.
    """
    if types is None:
        return loose(text)
    if "string" in types:
        value = loose(text) if "number" in types else text
        return value if type_name(value) in ("integer", "number") and str(value) == text else text
    with suppress(InvalidInput):
        value = parse(text.lower() if types <= {"boolean", "null"} else text)
        if type_name(value) in types or (type_name(value) == "integer" and "number" in types):
            return value
    wanted = " or ".join(sorted(types))
    raise InvalidInput(f"the input '{name}' takes {wanted}, written as in JSON, and '{text}' is not that")


def loose(text: str) -> Json:
    """JSON if it is JSON, and otherwise the text."""
    try:
        return parse(text)
    except InvalidInput:
        return text


def _from_file(file: Path) -> JsonObject:
    """JSON, or YAML if the name says so. `-` is standard input."""
    try:
        text = (sys.stdin.buffer.read() if str(file) == "-" else file.read_bytes()).decode("utf-8-sig")
        if file.suffix.lower() in (".yaml", ".yml"):
            from agentsd.manifests.yaml import parse as parse_yaml

            documents = [parsed.data for parsed in parse_yaml(str(file), text)] or [{}]
        else:
            documents = [parse(text)]
    except (UnicodeDecodeError, InvalidInput) as error:
        raise InvalidInput(f"{file}: {'it is not UTF-8 text' if isinstance(error, ValueError) else error}") from None
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise InvalidInput(f"{file} must hold one mapping of input names to values")
    return dict(documents[0])
