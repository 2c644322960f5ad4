"""What a JSON Schema tells, before any run, about the parts of a value. An empty schema tells nothing."""

from collections.abc import Collection

from agentsd.contracts.values import Json, JsonObject, type_name

_OPEN = ("$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "patternProperties", "dependentSchemas")
_KEPT = ("$defs", "definitions")


def closed(**fields: JsonObject) -> JsonObject:
    return {"type": "object", "properties": fields, "additionalProperties": False}


def types_of(schema: JsonObject) -> set[str] | None:
    """The types that a value may have, or None if it may have any."""
    if "type" in schema:
        return {schema["type"]} if isinstance(schema["type"], str) else set(schema["type"])
    if "enum" in schema:
        return set(map(type_name, schema["enum"]))
    members = [types_of(it) if isinstance(it, dict) else None for it in schema.get("anyOf", ())]
    return {name for member in members for name in member or ()} if members and all(members) else None


def fields_of(schema: JsonObject) -> Collection[str] | None:
    """The keys of a mapping, or None if it may have others. A schema that lists properties means those."""
    schema = _resolved(schema)
    if "properties" not in schema or schema.get("additionalProperties", False) is not False:
        return None
    if any(word in schema for word in _OPEN):
        return None
    fields: JsonObject = schema["properties"]
    return fields | dict.fromkeys(schema["required"]) if "required" in schema else fields


def part(schema: JsonObject, key: str | int | None) -> JsonObject | None:
    """The schema of `value[key]`, or None if there can be no such part. A key of None is any key."""
    schema = _resolved(schema)
    types = types_of(schema)
    if isinstance(key, str):
        fields = fields_of(schema)
        if (types and "object" not in types) or (fields is not None and key not in fields):
            return None
        inner = schema.get("properties", {}).get(key)
    else:
        inner = schema.get("items") if types and types <= {"array", "null"} and "prefixItems" not in schema else None
    return _resolved(_within(schema, inner))


def _within(outer: JsonObject, inner: Json) -> JsonObject:
    return {word: outer[word] for word in _KEPT if word in outer} | inner if isinstance(inner, dict) else {}


def _resolved(schema: JsonObject) -> JsonObject:
    """Sees through a reference to a definition, and through "this or null"."""
    members = [member for member in schema.get("anyOf", ()) if member != {"type": "null"}]
    target = _within(schema, members[0]) if len(members) == 1 and "properties" not in schema else schema
    if (path := target.get("$ref", "").split("/")) and len(path) == 3 and path[0] == "#" and path[1] in _KEPT:
        target = _within(target, target.get(path[1], {}).get(path[2]))
    if target is not schema and (types := types_of(target)) and len(members) < len(schema.get("anyOf", ())):
        return target | {"type": sorted(types | {"null"})}
    return target
