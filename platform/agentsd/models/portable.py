"""Schemas in a form that every provider takes. It is only ever looser, and replies are checked against the original."""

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
    _give_items(schema)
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


def _give_items(part: Json) -> None:
    if isinstance(part, list):
        for member in part:
            _give_items(member)
    elif isinstance(part, dict):
        _give_items([part.get(word) for word in _HOLD_SCHEMAS])
        _give_items([list(part[word].values()) for word in _NAME_SCHEMAS if word in part])
        if "array" in part.get("type", ""):
            part.setdefault("items", {})
