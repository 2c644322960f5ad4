"""Bundled manifests: which of them a project names, and what they compile to."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from agentsd import bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.incremental import Summary, summarize
from agentsd.compiler.revision import Resource, resource_key
from agentsd.compiler.toolsets import described
from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.diagnostics import Diagnostic
from agentsd.manifests.documents import Document, SourceFile
from agentsd.manifests.places import Problem
from agentsd.manifests.skill import Skill
from agentsd.manifests.toolset import Toolset


class Named(NamedTuple):
    used: set[str]
    denied: set[str]
    """Those that only `deny` rules name. The checks know their tools, but a deny never brings tools in."""


def named_in(specs: Iterable[JsonObject]) -> Named:
    used: set[str] = set()
    denied: set[str] = set()
    for spec in specs:
        for pattern, denies in _patterns(spec):
            family, dot, _ = pattern.partition(".")
            if dot:
                (denied if denies else used).add(family)
    return Named(used & bundled.names(), (denied - used) & bundled.names())


def _patterns(spec: JsonObject) -> Iterator[tuple[str, bool]]:
    for rule in (*spec.get("grants", ()), *spec.get("rules", ())):
        if isinstance(rule, dict):
            yield from ((pattern, key == "deny") for key in ("allow", "deny") for pattern in rule.get(key, ()))
    for step in spec.get("steps", {}).values():
        yield from ((pattern, False) for pattern in (step.get("tool", ""), *(step.get("tools") or ())))


def compile_bundled(name: str, cache: ParseCache) -> tuple[Resource, Summary]:
    """It is what a Toolset of that name would be that only `extends` it."""
    file = _file(name)
    if known := cache.resource(file.digest):
        return known
    resource = described(Toolset.model_validate(cache.documents(file)[0] | {"extends": name}))
    summary = summarize(resource)
    cache.add_resource(file.digest, resource, summary)
    return resource, summary


def extended(data: JsonObject, cache: ParseCache) -> JsonObject | Problem:
    """A Toolset's data, laid over that of the bundled one which it extends."""
    base = data.get("extends")
    if not isinstance(base, str):
        return data
    if base not in bundled.names():
        return Problem(("extends",), f"there is no bundled Toolset '{base}'", suggestion(base, bundled.names()))
    inherited = {key: value for key, value in cache.documents(_file(base))[0].items() if key != "name"}
    merged: JsonObject = _merged(inherited, data)
    return merged


def _merged(base: Json, own: Json) -> Json:
    """Mappings are merged, and null removes a key."""
    if not isinstance(base, dict) or not isinstance(own, dict):
        return own
    merged = base | {key: _merged(base.get(key), value) for key, value in own.items()}
    return {key: value for key, value in merged.items() if value is not None or base.get(key) is None}


def _file(name: str) -> SourceFile:
    return SourceFile(f"bundled/{name}.yaml", bundled.text(name))


def wanted_documents(specs: Iterable[JsonObject], declared: Collection[str], cache: ParseCache) -> list[Document]:
    """The bundled Skills and Grants that these name and the project does not define."""
    families = bundled.skill_families()
    wanted: dict[str, set[str]] = {}
    for spec in specs:
        for kind, name in _mentions(spec):
            if (family := name.partition("-")[0]) in families and resource_key(kind, name) not in declared:
                wanted.setdefault(family, set()).add(resource_key(kind, name))
    return [
        document
        for family in sorted(wanted)
        for document in _family(family, cache)
        if resource_key(document.data["kind"], document.data["name"]) in wanted[family]
    ]


def _mentions(spec: JsonObject) -> Iterator[tuple[str, str]]:
    """The kind and name of each Skill and Grant that a manifest names."""
    single = (spec[key] for key in ("skill", "on_start", "on_stop", "on_failure") if key in spec)
    tools = (tool for tool, denies in _patterns(spec) if not denies)
    called = (tool.removeprefix("skill.") for tool in tools if tool.startswith("skill."))
    yield from (("Skill", name) for name in (*spec.get("skills", ()), *single, *called))
    yield from (("Grant", entry) for entry in spec.get("grants", ()) if isinstance(entry, str))


def _family(family: str, cache: ParseCache) -> list[Document]:
    file = _file(f"skills/{family}")
    return [_BundledDocument(file, index, data) for index, data in enumerate(cache.documents(file))]


def is_bundled(skill: Skill) -> bool:
    """Whether this is a bundled skill, and not one of the project's that has its name. It parses, so it is slow."""
    family = skill.name.partition("-")[0]
    documents = _family(family, ParseCache()) if family in bundled.skill_families() else []
    return any(it.data["kind"] == "Skill" and Skill.model_validate(it.data) == skill for it in documents)


class _BundledDocument(Document):
    def diagnose(self, problem: Problem) -> Diagnostic:
        """Its file is not among the user's, and what is wrong is in theirs."""
        found = super().diagnose(problem)
        owner = f"the {self.data['kind']} '{self.data['name']}' that comes with agentsd"
        return replace(found, message=f"for {owner}: {found.message}")
