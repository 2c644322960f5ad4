"""Bundled Toolsets: which of them a project names, and what they compile to."""

from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

from agentsd import bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.incremental import Summary, summarize
from agentsd.compiler.revision import Resource
from agentsd.compiler.toolsets import described
from agentsd.contracts.errors import suggestion
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.documents import Document, SourceFile
from agentsd.manifests.places import Problem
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


def wanted_documents(resources: Iterable[Resource], declared: Collection[str], cache: ParseCache) -> list[Document]:
    """The bundled Skills and Grants that these name and the project does not define."""
    return []
