"""Checks JSON values against a JSON Schema."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

import jsonschema_rs

from agentsd.contracts.values import Json, JsonObject, plain

_MAX_PROBLEMS = 5
_MAX_MESSAGE = 300


def _refuse_reference(uri: str) -> Json:
    raise ValueError(f"a schema may refer only to its own parts, not to {uri}")


class Misfit(NamedTuple):
    """One way in which a value breaks a schema."""

    place: tuple[str | int, ...]
    keyword: str
    message: str

    def __str__(self) -> str:
        return f"{'.'.join(map(str, self.place))}: {self.message}" if self.place else self.message


class Schema:
    """A compiled schema. Building one raises ValueError if the schema is not valid."""

    def __init__(self, source: JsonObject) -> None:
        self.source = source
        self._validator = jsonschema_rs.validator_for(source, retriever=_refuse_reference, validate_formats=False)
        self._defaults = {
            name: field["default"]
            for name, field in source.get("properties", {}).items()
            if isinstance(field, dict) and "default" in field
        }

    def with_defaults(self, value: JsonObject) -> JsonObject:
        """The mapping, with the default of each property that it leaves out."""
        if not self._defaults:
            return value
        return {**value, **plain({name: default for name, default in self._defaults.items() if name not in value})}

    def problem(self, value: Json) -> str | None:
        """What is wrong with the value, or None if it fits."""
        if self._validator.is_valid(value):
            return None
        return "; ".join(map(str, islice(self.misfits(value), _MAX_PROBLEMS)))

    def misfits(self, value: Json) -> Iterator[Misfit]:
        for error in self._validator.iter_errors(value):
            message = error.message
            if len(message) > _MAX_MESSAGE:
                message = f"{message[: _MAX_MESSAGE // 2]}…{message[-_MAX_MESSAGE // 2 :]}"
            yield Misfit(tuple(error.instance_path), str(error.schema_path[-1]) if error.schema_path else "", message)


def field(kind: str, description: str, **keywords: Json) -> JsonObject:
    """The schema of a described value of one type."""
    return {"type": kind, "description": description, **keywords}


def object_schema(properties: JsonObject, optional: Collection[str] = ()) -> JsonObject:
    """The schema of a mapping with just these keys. Each is required unless it has a default or is `optional`."""
    return {
        "type": "object",
        "properties": {name: _embeddable(name, field) for name, field in properties.items()},
        "required": [name for name, field in properties.items() if "default" not in field and name not in optional],
        "additionalProperties": False,
    }


def _embeddable(name: str, schema: JsonObject) -> JsonObject:
    """An id keeps a schema's references pointing at its own parts once it stands inside another."""
    return {"$id": f"urn:field:{name}", **schema} if "$defs" in schema or "definitions" in schema else schema
