"""Checks a JSON Schema that an author wrote."""

from collections.abc import Iterator

from jsonschema_rs import ValidationError

from agentsd.compiler.checks.suggestions import likely_meant
from agentsd.contracts.errors import suggestion
from agentsd.contracts.schemas import Schema
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.manifests.fields import listed
from agentsd.manifests.places import Place, Problem
from agentsd.manifests.skill import TYPE_NAMES

_TYPES = (*TYPE_NAMES, "null")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
"""The keywords that hold a mapping of schemas."""
_NESTING = (
    *("items", "prefixItems", "contains", "additionalItems", "additionalProperties", "propertyNames"),
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else", "unevaluatedItems", "unevaluatedProperties"),
)
_KEYWORDS = (
    *_BY_NAME,
    *_NESTING,
    *("type", "enum", "const", "required", "dependentRequired", "dependencies", "minProperties", "maxProperties"),
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern"),
    *("minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "format", "contentEncoding"),
    *("contentMediaType", "contentSchema", "title", "description", "default", "deprecated", "readOnly", "writeOnly"),
    *("examples", "example", "discriminator", "propertyOrdering"),
)
_INSTEAD = {
    "optional": "an input is optional if it has a `default`, and a property if `required` does not list it",
    "nullable": 'add "null" to its `type`, as in [string, "null"]',
    "choices": "write `enum`",
    "options": "write `enum`",
    "min": "write `minimum`, `minLength` or `minItems`",
    "max": "write `maximum`, `maxLength` or `maxItems`",
}


def check_schema(place: Place, schema: JsonObject) -> Iterator[Problem]:
    """Why the schema cannot be used, if so."""
    try:
        compiled = Schema(schema)
    except ValueError as error:
        yield _explain(place, error)
        return
    if schema.get("default") is not None and (problem := compiled.problem(schema["default"])):
        yield Problem((*place, "default"), f"the default does not fit its schema: {problem}")


def _explain(place: Place, error: ValueError) -> Problem:
    if not isinstance(error, ValidationError):
        return Problem(place, f"not a valid JSON Schema: {str(error).splitlines()[0]}")
    place, message, hint = (*place, *error.instance_path), error.message, None
    if error.schema_path[-2:] == ["type", "anyOf"] and (
        wrong := [it for it in listed(error.instance) if it not in _TYPES]
    ):
        message = f"{encode(wrong[0])} is not the name of a type"
        hint = 'quote it: "null"' if wrong[0] is None else suggestion(str(wrong[0]), _TYPES)
    elif error.instance in TYPE_NAMES:
        hint = f"within a schema, write {{type: {error.instance}}}"
    elif place[-1] == "required" and isinstance(error.instance, bool):
        hint = _INSTEAD["optional"]
    return Problem(place, f"not a valid JSON Schema: {message}", hint)


def idle_keywords(place: Place, schema: Json) -> Iterator[Problem]:
    """JSON Schema ignores a keyword that it does not know, so a misspelt one would check nothing."""
    for key, value in schema.items() if isinstance(schema, dict) else ():
        if key in _BY_NAME and isinstance(value, dict):
            for name, inner in value.items():
                yield from idle_keywords((*place, key, name), inner)
        elif key in _NESTING:
            for index, inner in enumerate(listed(value)):
                yield from idle_keywords((*place, key, index) if isinstance(value, list) else (*place, key), inner)
        elif key not in _KEYWORDS and not key.startswith(("$", "x-")):
            is_field = value in TYPE_NAMES or (isinstance(value, dict) and value.get("type") in TYPE_NAMES)
            hint = "the fields of a mapping go under `properties`, with `type: object`" if is_field else None
            message = f"'{key}' is not a keyword of JSON Schema, so it has no effect"
            hint = hint or _INSTEAD.get(key) or likely_meant(key, _KEYWORDS)
            yield Problem((*place, key), message, hint, "warning", at_key=True)
