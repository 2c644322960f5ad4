"""What the host can look up: guides, the keys of each kind, and tools."""

from collections.abc import Iterator, Mapping

from agentsd import bundled
from agentsd.compiler.bundled import compile_bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.catalog import Catalog
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts.errors import NotFound, unknown
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.fields import Section
from agentsd.manifests.kinds import KINDS, sections_in
from agentsd.runtime.relevance import Relevance
from agentsd.service.authoring.manifests import FOLDER
from agentsd.tools.library import BUILTIN_SPECS

_FOUND_AT_ONCE = 12
_DESCRIBED_AT_ONCE = 3


def topic(name: str) -> str:
    """A guide, or the keys of a kind or of one of its sections."""
    guides = {path.stem: path for path in FOLDER.glob("guides/*.md")}
    if name in guides:
        return guides[name].read_text("utf-8")
    sections: dict[str, type[Section]] = {}
    unseen: list[type[Section]] = list(KINDS.values())
    while unseen:
        section = unseen.pop()
        sections[section.__name__] = section
        inner = (it for field in section.model_fields.values() for it in sections_in(field.annotation))
        unseen += [it for it in inner if it.__name__ not in sections]
    if name not in sections:
        raise NotFound(f"{unknown('topic', name, [*guides, *sections])} (guides: {', '.join(sorted(guides))})")
    return "\n".join(_keys(sections[name]))


def _keys(section: type[Section]) -> Iterator[str]:
    yield section.__doc__ or ""
    for name, field in section.model_fields.items():
        notes = ["required"] if field.is_required() else []
        if field.default and isinstance(field.default, (str, int, float)):
            notes.append(f"default {field.default}")
        notes += [f"see the topic {it.__name__}" for it in sections_in(field.annotation)]
        aside = f" ({', '.join(notes)})" if notes else ""
        yield f"{field.alias or name}{aside}: {field.description or ''}"


def catalog(revision: Revision) -> Catalog:
    """With the bundled Toolsets, each of which joins a project that names one of its tools."""
    cache = ParseCache()
    others = {resource_key("Toolset", name): compile_bundled(name, cache)[0] for name in bundled.names()}
    return Catalog(Revision(others | revision.resources), BUILTIN_SPECS)


def search(tools: Catalog, query: str) -> JsonObject:
    """Tools by name, by glob or by a few words. With no query, the names of all."""
    if not query.strip():
        return {"tools": " ".join(tools)}
    named = tools.matching(query.strip())
    found = named or Relevance(tools.values()).ranked(query)[:_FOUND_AT_ONCE]
    if not named or len(named) > _DESCRIBED_AT_ONCE:
        return {name: tools[name].description for name in found}
    return {name: _described(tools[name], tools.revision) for name in found}


def _described(spec: ToolSpec, revision: Revision) -> Mapping[str, object]:
    toolset = revision.toolsets.get(spec.name.partition(".")[0])
    facts = {"description": spec.description, "effect": spec.effect, "input": spec.input, "output": spec.output}
    return facts | {"secrets": toolset.secret_names() if toolset else []}
