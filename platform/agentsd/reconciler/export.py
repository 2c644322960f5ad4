"""An applied skill, as a manifest that compiles to the same skill."""

from collections.abc import Awaitable, Callable

from agentsd import bundled
from agentsd.compiler.bundled import is_bundled
from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.manifests.skill import Skill
from agentsd.manifests.yaml import parse
from agentsd.manifests.yaml_writing import write
from agentsd.templates import is_template


def skill_manifest(skill: Resource) -> JsonObject:
    if skill.sources:
        raise InvalidInput(f"the skill '{skill.spec['name']}' has resources, which no manifest holds; copy its folder")
    manifest: JsonObject = {"kind": "Skill"} | _with_literal(skill.spec, "inputs")
    if "steps" in manifest:
        manifest["steps"] = {name: _with_literal(step, "schema", "params") for name, step in manifest["steps"].items()}
    return manifest


async def skill_text(name: str, read: Callable[[str], Awaitable[JsonObject]]) -> str:
    """As YAML. `read` gives an applied skill's manifest.

    A bundled skill is given as it was written, comments and all, with the bundled parts that it calls.
    """
    manifest = await read(name)
    if not is_bundled(Skill.model_validate(manifest)):
        return write(manifest)
    written = _written(name.partition("-")[0])
    called = {step.get("tool") for step in manifest["steps"].values()}
    parts = [it for it in written if f"skill.{it}" in called and is_bundled(Skill.model_validate(await read(it)))]
    return "\n---\n".join(written[it] for it in (name, *parts))


def _written(family: str) -> dict[str, str]:
    """The text of each Skill in a bundled file."""
    texts = (text.rstrip() + "\n" for text in bundled.text(f"skills/{family}").split("\n---\n"))
    documents = ((parse(family, text)[0].data, text) for text in texts)
    return {data["name"]: text for data, text in documents if data["kind"] == "Skill"}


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
