"""Schemas in a form that every provider takes. It is only ever looser, and replies are checked against the original."""

from collections.abc import Iterator
from functools import lru_cache

from agentsd.contracts.values import Json, JsonObject, decode, encode

_CHOICES = ("anyOf", "oneOf", "allOf")
_NOT_AT_THE_ROOT = (*_CHOICES, "enum", "const", "not")
_HOLD_SCHEMAS = (*_CHOICES, "items", "prefixItems", "additionalProperties", "not", "if", "then", "else", "contains")
_NAME_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


def portable(schema: JsonObject) -> JsonObject:
    """OpenAI refuses a whole request for an array with no `items`, or a root with a choice or no `properties`.

    The result is shared, and must not be changed.
    """
    return _portable(encode(schema))


@lru_cache(maxsize=512)
def _portable(text: str) -> JsonObject:
    schema: JsonObject = decode(text)
    for part in _parts(schema):
        if "array" in part.get("type", ""):
            part.setdefault("items", {})
    for name, field in schema.get("properties", {}).items():
        if isinstance(field, dict) and "$id" in field:
            _dissolve(field, name, schema)
    fields: JsonObject = {}
    for member in (_followed(it, schema) for word in _CHOICES for it in schema.get(word, ())):
        for name, field in member.get("properties", {}).items():
            fields[name] = field if fields.get(name, field) == field else {"anyOf": [fields[name], field]}
    kept = {word: value for word, value in schema.items() if word not in _NOT_AT_THE_ROOT}
    return kept | {"properties": fields | schema.get("properties", {})}


def _followed(member: Json, root: JsonObject) -> JsonObject:
    if isinstance(member, dict) and str(member.get("$ref")).startswith("#/$defs/"):
        member = root.get("$defs", {}).get(member["$ref"].removeprefix("#/$defs/"))
    return member if isinstance(member, dict) else {}


def _dissolve(part: JsonObject, name: str, root: JsonObject) -> None:
    """References within a part that has an `$id` start from it, but providers look only in the root's `$defs`."""
    del part["$id"]
    moved = {f"#/{word}/{key}": it for word in ("$defs", "definitions") for key, it in part.pop(word, {}).items()}
    names = {reference: f"{name}_{reference.rpartition('/')[2]}" for reference in moved} | {"#": name}
    for inner in _parts([part, *moved.values()]):
        if (reference := inner.get("$ref")) in names:
            inner["$ref"] = f"#/$defs/{names[reference]}"
            root.setdefault("$defs", {})[names[reference]] = moved.get(reference, part)


def _parts(schema: Json) -> Iterator[JsonObject]:
    """It and every schema within it, but no value such as a `default`."""
    if isinstance(schema, list):
        for member in schema:
            yield from _parts(member)
    elif isinstance(schema, dict):
        yield schema
        yield from _parts([schema.get(word) for word in _HOLD_SCHEMAS])
        yield from _parts([list(schema[word].values()) for word in _NAME_SCHEMAS if word in schema])
