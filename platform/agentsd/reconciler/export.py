"""An applied skill, as a manifest that compiles to the same skill."""

from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.templates import is_template


def skill_manifest(skill: Resource) -> JsonObject:
    if skill.sources:
        raise InvalidInput(f"the skill '{skill.spec['name']}' has resources, which no manifest holds; copy its folder")
    manifest: JsonObject = {"kind": "Skill"} | _with_literal(skill.spec, "inputs")
    if "steps" in manifest:
        manifest["steps"] = {name: _with_literal(step, "schema", "params") for name, step in manifest["steps"].items()}
    return manifest


def _with_literal(section: JsonObject, *rendered: str) -> JsonObject:
    """These fields were rendered at plan time, so what now looks like a template in them is text."""
    return {key: _literal(value) if key in rendered else value for key, value in section.items()}


def _literal(value: Json, key: str = "") -> Json:
    if isinstance(value, dict):
        return {name: _literal(item, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_literal(item) for item in value]
    if isinstance(value, str) and key != "description" and is_template(value):
        return f"{{{{ {encode(value)} }}}}"
    return value
