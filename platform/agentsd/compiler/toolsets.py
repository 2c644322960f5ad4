"""Compiles Toolsets: finds the tools of each, in its manifest or in `platform.lock`, and gathers its code."""

from agentsd.compiler.expansion import read_source
from agentsd.compiler.revision import Resource
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.documents import Document
from agentsd.manifests.files import LOCK_FILE, ProjectFiles
from agentsd.manifests.lock import Lock
from agentsd.manifests.places import Problem
from agentsd.manifests.python_sources import gather
from agentsd.manifests.toolset import Toolset


def described(toolset: Toolset) -> Resource:
    """A Toolset whose manifest says what its tools are."""
    specs = toolset.source.specs(toolset.name) if toolset.source else []
    return Resource(toolset.model_dump(exclude_defaults=True), tools={spec.name: spec for spec in specs})


class Toolsets:
    """The Toolsets of one pass over a project. What is wrong with them is added to `diagnostics`."""

    def __init__(self, files: ProjectFiles, lock: Lock, diagnostics: list[Diagnostic]) -> None:
        self._files = files
        self._lock = lock
        self._diagnostics = diagnostics
        self.stale: list[str] = []

    def compile(self, document: Document, toolset: Toolset) -> Resource:
        return self._locked(document, toolset) if toolset.locked else described(toolset)

    def _locked(self, document: Document, toolset: Toolset) -> Resource:
        spec = toolset.model_dump(exclude_defaults=True)
        sources = self._sources(document, toolset) if toolset.python else {}
        locked = self._lock.toolsets.get(toolset.name)
        resource = Resource(
            spec | {"python": next(iter(sources))} if sources else spec,
            sources=sources,
            tools={tool.name: tool for tool in locked.tools} if locked else {},
        )
        if locked is None or locked.digest != resource.source_digest:
            self.stale.append(toolset.name)
            if sources or toolset.source:
                what = "code" if sources else "source"
                message = f"{LOCK_FILE} does not describe this {what}, so calls to its tools are not checked"
                hint = "run `platform tools lock`, and commit the file; `platform apply` does so too"
                self._diagnostics.append(document.diagnose(Problem((toolset.source_name,), message, hint, "warning")))
        return resource

    def _sources(self, document: Document, toolset: Toolset) -> dict[str, str]:
        """The toolset's files, its entry first."""
        entry = read_source(self._files, ("python",), toolset.python)
        if isinstance(entry, Problem):
            self._diagnostics.append(document.diagnose(entry))
            return {}
        try:
            found = gather(entry.path, lambda path: self._files.read(path) if self._files.is_own(path) else None)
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
