"""Whether a schema meets the rules of OpenAI's strict mode, which refuses any request whose schema does not."""

from collections.abc import Iterator

from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.manifests.fields import listed

_KEYWORDS = frozenset(
    {"type", "title", "description", "enum", "const", "anyOf", "$defs", "$ref"}
    | {"properties", "required", "additionalProperties", "items", "minItems", "maxItems", "pattern", "format"}
    | {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"}
)
_FORMATS = frozenset({"date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"})
_MAX_DEPTH = 10
_MAX_ENUM_VALUES = 1000
# The tightest of the limits on size, applied to the whole schema: it also keeps the count of properties in bounds.
_MAX_CHARACTERS = 15_000


def is_strict(schema: JsonObject) -> bool:
    if schema.get("type") != "object" or "anyOf" in schema or len(encode(schema)) > _MAX_CHARACTERS:
        return False
    nodes = list(_walk(schema, 1))
    return (
        all(depth <= _MAX_DEPTH and _fits(node) for node, depth in nodes)
        and sum(len(node.get("enum", ())) for node, _ in nodes) <= _MAX_ENUM_VALUES
    )


def _walk(node: Json, depth: int) -> Iterator[tuple[Json, int]]:
    yield node, depth
    if isinstance(node, dict):
        children = [*node.get("properties", {}).values(), *node.get("$defs", {}).values(), *node.get("anyOf", ())]
        for child in children + ([node["items"]] if "items" in node else []):
            yield from _walk(child, depth + 1)


def _fits(node: Json) -> bool:
    if not isinstance(node, dict) or not node.keys() <= _KEYWORDS or node.get("format", "date") not in _FORMATS:
        return False
    if "$ref" in node:
        return len(node) == 1 and (node["$ref"] == "#" or node["$ref"].startswith("#/$defs/"))
    if "type" not in node:
        return "anyOf" in node
    types = listed(node["type"])
    if "array" in types and "items" not in node:
        return False
    return "object" not in types or (
        node.get("additionalProperties") is False
        and "properties" in node
        and set(node.get("required", ())) == node["properties"].keys()
    )
