"""The JSON Schema of a built-in tool's arguments and results."""

from agentsd.contracts.values import Json, JsonObject


def field(kind: str, description: str, **keywords: Json) -> JsonObject:
    """A described value of one type."""
    return {"type": kind, "description": description, **keywords}


def record(properties: JsonObject, optional: tuple[str, ...] = ()) -> JsonObject:
    """An object with these properties and no others. Each is required unless it has a default or is `optional`."""
    required = [name for name, schema in properties.items() if "default" not in schema and name not in optional]
    return {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
