"""Checks JSON values against a JSON Schema."""

import jsonschema_rs

from agentsd.contracts.values import Json, JsonObject, plain

_MAX_PROBLEMS = 5
_MAX_MESSAGE = 300


def _refuse_reference(uri: str) -> Json:
    raise ValueError(f"a schema may refer only to its own parts, not to {uri}")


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
        errors = zip(range(_MAX_PROBLEMS), self._validator.iter_errors(value), strict=False)
        return "; ".join(_describe(error) for _, error in errors)


def _describe(error: jsonschema_rs.ValidationError) -> str:
    message = error.message
    if len(message) > _MAX_MESSAGE:
        message = f"{message[: _MAX_MESSAGE // 2]}…{message[-_MAX_MESSAGE // 2 :]}"
    place = ".".join(map(str, error.instance_path))
    return f"{place}: {message}" if place else message
