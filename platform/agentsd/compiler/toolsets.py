"""Compiles Toolsets: finds the tools of each, in its manifest or in `platform.lock`, and gathers its code."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.expansion import read_source
from agentsd.compiler.incremental import summarize
from agentsd.compiler.revision import Resource
from agentsd.contracts.values import JsonObject, digest
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.documents import Document
from agentsd.manifests.files import LOCK_FILE, MAX_TEXT_BYTES, ProjectFiles
from agentsd.manifests.lock import Lock
from agentsd.manifests.places import Problem, value_at
from agentsd.manifests.python_sources import gather
from agentsd.manifests.toolset import Toolset

if TYPE_CHECKING:
    from agentsd.manifests.sources.openapi import OpenApiSource


def described(toolset: Toolset) -> Resource:
    """A Toolset whose manifest says what its tools are."""
    specs = toolset.source.specs(toolset.name) if toolset.source else []
    return Resource(toolset.model_dump(exclude_defaults=True), tools={spec.name: spec for spec in specs})


def as_written(document: Document, problem: Problem) -> Problem:
    """A problem of a Toolset's `http`, at the place in its `openapi` that this came from."""
    written = value_at(document.data, ("openapi",))
    if not written or problem.place[:1] not in (("http",), ("openapi",)):
        return problem
    from agentsd.manifests.sources.openapi import tool_name

    place = problem.place[1:]
    if len(place) > 1 and place[0] in ("tools", "operations"):
        listed = value_at(written, ("operations",))
        names = [tool_name(str(it)) for it in listed] if isinstance(listed, list) else []
        place = ("operations", names.index(str(place[1]))) if place[1] in names else ("operations", *place[1:])
    return problem._replace(place=("openapi", *place))


class Toolsets:
    """The Toolsets of one pass over a project. What is wrong with them is added to `diagnostics`."""

    def __init__(
        self, files: ProjectFiles, locks: Sequence[Lock], cache: ParseCache, diagnostics: list[Diagnostic]
    ) -> None:
        self._files = files
        self._locks = locks
        self._cache = cache
        self._diagnostics = diagnostics
        self.stale: list[str] = []

    def compile(self, document: Document, toolset: Toolset, variables: JsonObject) -> Resource | None:
        """`variables` are the vars that its templates read. They decide where calls go, so they join its source."""
        if toolset.locked:
            return self._locked(document, toolset)
        if api := toolset.http or toolset.openapi:
            api = api.model_copy(update={"vars": variables | api.vars})
            toolset = toolset.model_copy(update={toolset.source_name: api})
        return self._lowered(document, toolset, toolset.openapi) if toolset.openapi else described(toolset)

    def _lowered(self, document: Document, toolset: Toolset, source: "OpenApiSource") -> Resource | None:
        from agentsd.compiler.openapi.lowering import lower

        file = read_source(self._files, ("openapi", "file"), source.file, MAX_TEXT_BYTES)
        if isinstance(file, Problem):
            self._diagnostics.append(document.diagnose(file))
            return None
        key = digest([toolset, file.digest])
        if known := self._cache.resource(key):
            return known[0]
        if isinstance(http := lower(source, file.text), list):
            self._diagnostics += (document.diagnose(as_written(document, problem)) for problem in http)
            return None
        resource = described(toolset.model_copy(update={"openapi": None, "http": http}))
        self._cache.add_resource(key, resource, summarize(resource))
        return resource

    def _locked(self, document: Document, toolset: Toolset) -> Resource:
        spec = toolset.model_dump(exclude_defaults=True)
        sources = self._sources(document, toolset) if toolset.python else {}
        resource = Resource(spec | {"python": next(iter(sources))} if sources else spec, sources=sources)
        claims = [lock.toolsets[toolset.name] for lock in self._locks if toolset.name in lock.toolsets]
        current = [claim for claim in claims if claim.digest == resource.source_digest]
        if claims:
            resource = replace(resource, tools={tool.name: tool for tool in (current or claims)[0].tools})
        if not current:
            self.stale.append(toolset.name)
            if sources or toolset.source:
                what = "code" if sources else "source"
                message = f"{LOCK_FILE} does not describe this {what}, so calls to its tools are not checked"
                hint = "run `platform tools lock`, and commit the file"
                hint = f"connect its harness, {hint}" if toolset.remote else f"{hint}; `platform apply` does so too"
                self._diagnostics.append(document.diagnose(Problem((toolset.source_name,), message, hint, "warning")))
        return resource

    def _sources(self, document: Document, toolset: Toolset) -> dict[str, str]:
        """The toolset's files, its entry first."""
        entry = read_source(self._files, ("python",), toolset.python)
        if isinstance(entry, Problem):
            self._diagnostics.append(document.diagnose(entry))
            return {}
        files = self._files
        try:
            found = gather(entry.path, lambda path: files.read_within(path) if files.is_own(path) else None)
            return {entry.path: entry.text} | found
        except ProjectError as error:
            self._diagnostics += error.diagnostics
        except SyntaxError as error:
            self._diagnostics.append(
                Diagnostic(
                    file=error.filename or entry.path,
                    line=error.lineno or 1,
                    column=max(error.offset or 1, 1),
                    source=(error.text or "").rstrip(),
                    message=f"not valid Python: {error.msg}",
                )
            )
        return {}
