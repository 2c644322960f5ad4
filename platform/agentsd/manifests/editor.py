"""The JSON Schemas with which editors complete and check manifests."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from agentsd.manifests.fields import Section
from agentsd.manifests.kinds import KINDS
from agentsd.manifests.settings import Settings

_DIALECT = "http://json-schema.org/draft-07/schema#"
_REFERENCE = "#/definitions/{model}"
_FROM_VARS = {"type": "string", "pattern": r"\{\{"}
_ANNOTATIONS = ("description", "default")


class _ForEditors(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        """A key that breaks the pattern is an error, not an extra property."""
        generated = super().dict_schema(schema)
        for pattern, values in generated.pop("patternProperties", {}).items():
            generated |= {"propertyNames": {"pattern": pattern}, "additionalProperties": values}
        return generated


def schema_files() -> dict[str, str]:
    """By file name: a schema for each kind, one for any manifest, and one for `platform.yaml`."""
    any_kind = {
        "title": "agentsd manifest",
        "type": "object",
        "required": ["kind"],
        "properties": {"kind": {"enum": list(KINDS), "description": "The kind of manifest."}},
        "allOf": [
            {
                "if": {"properties": {"kind": {"const": name}}, "required": ["kind"]},
                "then": {"$ref": _REFERENCE.format(model=name)},
            }
            for name in KINDS
        ],
        "definitions": _definitions(*KINDS.values()),
    }
    schemas: dict[str, Any] = {"manifest": any_kind}
    sections: dict[str, type[Section]] = {**KINDS, "platform": Settings}
    for name, section in sections.items():
        definitions = _definitions(section)
        schemas[name.lower()] = definitions.pop(section.__name__) | {"definitions": definitions}
    return {
        f"{name}.json": json.dumps({"$schema": _DIALECT} | schema, indent=2) + "\n" for name, schema in schemas.items()
    }


def _definitions(*sections: Any) -> dict[str, Any]:
    models = [(section, "validation") for section in sections]
    _, schema = models_json_schema(models, ref_template=_REFERENCE, schema_generator=_ForEditors)  # type: ignore[arg-type]
    definitions: dict[str, Any] = schema["$defs"]
    for definition in definitions.values():
        fields = definition.get("anyOf", [definition])[-1]["properties"]  # a text may stand for some sections
        for field in fields.values():
            for member in (field, *field.get("anyOf", ())):
                if "gt" in member:  # pydantic's own word for the bound, left on a type with a schema of its own
                    member["exclusiveMinimum"] = member.pop("gt")
            if "$ref" in field:  # pydantic leaves out a description that repeats the section's own
                field.setdefault("description", definitions[field["$ref"].rpartition("/")[2]].get("description"))
        if Settings not in sections:
            fields |= {name: _or_template(field) for name, field in fields.items() if name not in ("kind", "name")}
    return definitions


def _or_template(field: dict[str, Any]) -> dict[str, Any]:
    """Any field may be given as `"{{ vars.NAME }}"`."""
    notes = {key: field[key] for key in _ANNOTATIONS if key in field}
    shape = {key: value for key, value in field.items() if key not in notes}
    members = shape["anyOf"] if list(shape) == ["anyOf"] else [shape]
    return field if not shape or {"type": "string"} in members else notes | {"anyOf": [*members, _FROM_VARS]}
