"""Arguments that a service takes in several spellings. Grants see one, so that no other gets past a rule."""

import re

from agentsd.contracts.values import Json, JsonObject

ALIAS = "alias"
"""The `format` of an argument that may be a thing's id or its name, which only the service can tell to be the same."""

_UUID = re.compile(r"([0-9a-f]{8})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{4})-?([0-9a-f]{12})")


def formats_of(schema: JsonObject) -> dict[str, str]:
    """The arguments in an input schema that have such a `format`."""
    fields = schema.get("properties", {}).items()
    formats = {name: field.get("format") for name, field in fields if isinstance(field, dict)}
    return {name: form for name, form in formats.items() if form in ("caseless", "loose-uuid", ALIAS)}


def spelled(form: str, text: str) -> str:
    """The one spelling of a value, or of a glob, in that format."""
    if form == ALIAS:
        return text
    parts = _UUID.fullmatch(text.lower()) if form == "loose-uuid" else None
    return "-".join(parts.groups()) if parts else text.lower()


def respelled(formats: dict[str, str], arguments: JsonObject) -> JsonObject:
    def one(name: str, value: Json) -> Json:
        return spelled(formats[name], value) if name in formats and isinstance(value, str) else value

    return {name: one(name, value) for name, value in arguments.items()}
