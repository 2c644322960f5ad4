"""Turns an OpenAPI schema into a JSON Schema that stands alone, and is small enough to show to a model."""

from agentsd.compiler.openapi.document import ApiDocument
from agentsd.contracts.schemas import Schema
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.fields import listed

_MAX_PARTS = 300
_MAX_DEPTH = 8
_MAX_DESCRIPTION = 500
_LIMITS = (
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("minLength", "maxLength", "minItems", "maxItems"),
)
_FORMATS = ("date", "date-time", "email", "uuid")


def brief(text: Json, most: int = _MAX_DESCRIPTION) -> str:
    words = " ".join(text.split()) if isinstance(text, str) else ""
    return words if len(words) <= most else f"{words[: most - 1]}…"


class Inliner:
    """For one input. What is left out only loosens the schema, and the service checks the rest."""

    def __init__(self, document: ApiDocument) -> None:
        self._document = document
        self._left = _MAX_PARTS

    def flattened(self, written: Json) -> JsonObject:
        """The schema with its reference followed, and the members of its `allOf` merged into it."""
        self._left -= 1
        schema = self._document.resolved(written)
        if not isinstance(schema, dict):
            return {}
        merged = {word: value for word, value in schema.items() if word != "allOf"}
        merged["required"] = schema["required"] if isinstance(schema.get("required"), list) else []
        for member in schema.get("allOf", ()):
            if self._left <= 0:
                break
            inner = self.flattened(member)
            inner.pop("additionalProperties", None)
            properties = _united(merged.get("properties", {}), inner.get("properties", {}))
            required = list(dict.fromkeys([*inner.get("required", ()), *merged["required"]]))
            merged = inner | merged | {"required": required} | ({"properties": properties} if properties else {})
        return merged

    def writable(self, schema: JsonObject) -> JsonObject:
        """The properties that a request may hold."""
        return {name: it for name, it in schema.get("properties", {}).items() if not self._is_read_only(it)}

    def _is_read_only(self, written: Json) -> bool:
        """OpenAPI 3.0 ignores what stands beside a reference, so generators wrap one in `allOf`."""
        schema = self._document.resolved(written)
        parts = [schema, *map(self._document.resolved, schema.get("allOf", ()))] if isinstance(schema, dict) else []
        return any(isinstance(it, dict) and it.get("readOnly") for it in parts)

    def inline(self, written: Json, within: tuple[str, ...] = ()) -> JsonObject:
        """`within` holds the reference, if any, of each schema around this one. A cycle ends in an open schema."""
        source = self.flattened(written)
        reference = written.get("$ref", "") if isinstance(written, dict) else ""
        schema = _own_words(source)
        if self._left <= 0 or len(within) >= _MAX_DEPTH or (reference and reference in within):
            return schema
        within = (*within, reference)
        if properties := self.writable(source):
            schema["properties"] = {
                name: self.inline(it, within) if self._left > 0 else {} for name, it in properties.items()
            }
            if required := [name for name in source["required"] if name in properties]:
                schema["required"] = required
        for word in ("items", "additionalProperties"):
            if isinstance(source.get(word), dict):
                schema[word] = self.inline(source[word], within)
        # The members of a `oneOf` may overlap once they are loosened.
        if members := source.get("oneOf") or source.get("anyOf"):
            schema["anyOf"] = [self.inline(it, within) if self._left > 0 else {} for it in members]
            schema["anyOf"] += [{"type": "null"}] if source.get("nullable") else []
        return schema


def _united(first: JsonObject, second: JsonObject) -> JsonObject:
    """A later member often narrows a property that it inherits, or makes it read-only."""
    return second | first | {name: {"allOf": [second[name], first[name]]} for name in first.keys() & second.keys()}


def _own_words(source: JsonObject) -> JsonObject:
    """The keywords that hold no other schema."""
    schema = {word: source[word] for word in _LIMITS if type(source.get(word)) in (int, float)}
    for flag, bound in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if source.get(flag) is True and bound in schema:
            schema[flag] = schema.pop(bound)
    nothing = bool(source.get("nullable"))
    if "type" in source:
        types = list(dict.fromkeys([*(it or "null" for it in listed(source["type"])), *["null"] * nothing]))
        schema["type"] = types[0] if len(types) == 1 else types
    choices = [source["const"]] if "const" in source else source.get("enum")
    if choices and not any(isinstance(it, dict | list) for it in choices):
        schema["enum"] = [*choices, *[None] * (nothing and None not in choices)]
    if source.get("format") in _FORMATS:
        schema["format"] = source["format"]
    if "pattern" in source and _is_valid({"pattern": source["pattern"]}):
        schema["pattern"] = source["pattern"]
    if description := brief(source.get("description")):
        schema["description"] = description
    return schema


def _is_valid(schema: JsonObject) -> bool:
    try:
        Schema(schema)
    except ValueError:
        return False
    return True
