"""Compiles a project's files into a revision, or reports all that is wrong with them."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from agentsd.compiler.bundled import compile_bundled, extended, named_in, wanted_documents
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.catalog import Catalog
from agentsd.compiler.checks.context import CheckContext, Installed
from agentsd.compiler.checks.project import check_project
from agentsd.compiler.checks.suggestions import Suggester
from agentsd.compiler.checks.tests import check_test
from agentsd.compiler.expansion import Expansion
from agentsd.compiler.incremental import Summary, affected, summarize
from agentsd.compiler.knowledge import with_documents
from agentsd.compiler.revision import Resource, Revision, resource_key
from agentsd.compiler.toolsets import Toolsets, as_written
from agentsd.contracts.errors import NotFound, unknown
from agentsd.contracts.values import JsonObject, digest, encode
from agentsd.manifests.agent import Agent, Budget
from agentsd.manifests.diagnostics import Diagnostic, ProjectError, in_order
from agentsd.manifests.documents import Document, SourceFile
from agentsd.manifests.fields import Manifest
from agentsd.manifests.files import SETTINGS_FILE, ProjectFiles
from agentsd.manifests.kinds import kind_of, validate
from agentsd.manifests.knowledge import Knowledge
from agentsd.manifests.lock import Lock, read_lock
from agentsd.manifests.places import Problem
from agentsd.manifests.salvage import salvage
from agentsd.manifests.settings import DEFAULT_ENVIRONMENT, Defaults, Environment, Settings
from agentsd.manifests.test import Test
from agentsd.manifests.toolset import Toolset

DEFAULT_BUDGETS: JsonObject = {
    "budget": {"usd": 10.0, "tokens": 5_000_000, "steps": 100_000, "time": "6h"},
    "daily_budget": {"usd": 100.0, "tokens": 200_000_000},
}


class Compiled(NamedTuple):
    revision: Revision
    warnings: list[Diagnostic]
    stale_toolsets: list[str]
    """Those whose code differs from what `platform.lock` describes, so that their tools are not surely known."""
    includes: list[str]
    tests: list[tuple[Test, Document]]
    vars: JsonObject


def read_settings(files: ProjectFiles, cache: ParseCache) -> Settings:
    file = SourceFile(SETTINGS_FILE, files.read(SETTINGS_FILE) or "")
    documents = [Document(file, index, data) for index, data in enumerate(cache.documents(file) if file.text else ())]
    if len(documents) > 1:
        raise ProjectError([documents[1].diagnose(Problem((), f"{SETTINGS_FILE} holds one document"))])
    settings = validate(Settings, documents[0].data if documents else {})
    if isinstance(settings, list):
        raise ProjectError(map(documents[0].diagnose, settings))
    return settings


def choose_environment(settings: Settings, name: str) -> Environment:
    if name != DEFAULT_ENVIRONMENT and name not in settings.environments:
        raise NotFound(unknown("environment", name, settings.environments))
    return settings.environments.get(name) or Environment()


class Compilation:
    """One pass over a project. It runs none of the project's code and reads no secret."""

    def __init__(self, files: ProjectFiles, environment: str, cache: ParseCache, lock: Lock | None = None) -> None:
        self._files = files
        self._cache = cache
        lock = lock or read_lock(files)
        settings = read_settings(files, cache)
        self._vars = settings.vars | choose_environment(settings, environment).vars
        self._defaults = settings.defaults.model_copy(
            update=_filled(settings.defaults, Defaults.model_validate(DEFAULT_BUDGETS))
        )
        self._diagnostics: list[Diagnostic] = []
        self._documents: dict[str, Document] = {}
        self._manifests: dict[str, Manifest] = {}
        self._resources: dict[str, Resource] = {}
        self._settings = digest([self._vars, self._defaults])
        self._summaries: dict[str, Summary] = {}
        self._toolsets = Toolsets(files, lock, cache, self._diagnostics)
        self._bundled: dict[str, Resource] = {}
        self._tests: list[tuple[Test, Document]] = []
        self._salvaged: dict[str, Manifest] = {}
        self._unreadable: set[str] | None = set()
        self._suggest = Suggester()
        for document in self._read():
            self._add(document)
        while included := wanted_documents(self._specs(), self._documents.keys(), cache):
            for document in included:
                self._add(document)
        self._add_bundled()
        self.revision = Revision(dict(sorted(self._resources.items())), self._manifests)
        """All that could be read. It is not to be trusted until `check` has passed."""

    def check(self, installed: Installed) -> Compiled:
        known = self.revision
        if self._bundled.keys() - self._resources.keys():
            known = Revision(self.revision.resources | self._bundled, self._manifests)
        context = CheckContext(
            Catalog(known, installed.tools),
            installed,
            self._vars,
            self._cache.analyze,
            declared={key for key in self._documents if not key.startswith("Test/")} | self._bundled.keys(),
            unreadable=self._unreadable,
            stale_toolsets=set(self._toolsets.stale),
            suggest=self._suggest,
        )
        for key, problem in check_project(self._to_check(known) | self._salvaged, context):
            self._report(self._documents[key], [as_written(self._documents[key], problem)])
        for test, document in self._tests:
            self._report(document, check_test(test, context))
        if not self._resources and not self._diagnostics:
            message = f"no manifests in {self._files.root.name}/agents.d or skills.d"
            hint = "`platform init` writes a first project, and `platform -C DIR` chooses another"
            self._diagnostics.append(Diagnostic(file="agents.d", message=message, hint=hint))
        if any(found.severity == "error" for found in self._diagnostics):
            raise ProjectError(self._diagnostics)
        if not self._diagnostics:
            self._cache.add_passed(self._settings, self._summaries)
        self._cache.keep()
        return Compiled(
            self.revision,
            in_order(self._diagnostics),
            self._toolsets.stale,
            self._files.includes,
            self._tests,
            self._vars,
        )

    def _to_check(self, known: Revision) -> dict[str, Manifest]:
        passed = {} if self._diagnostics else self._cache.passed(self._settings)
        keys = affected(passed, self._summaries, known) - self._bundled.keys()
        return {key: self.revision.manifest(key) for key in self._resources if key in keys}

    def _report(self, document: Document, problems: Iterable[Problem]) -> None:
        self._diagnostics += map(document.diagnose, problems)

    def _read(self) -> Iterator[Document]:
        for path in self._files.manifests():
            text = None
            try:
                text = self._files.read(path)
                if text is None:
                    raise ProjectError([Diagnostic(file=path, message="this link leads to no file")])
                file = SourceFile(path, text)
                yield from [Document(file, index, data) for index, data in enumerate(self._cache.documents(file))]
            except ProjectError as error:
                self._diagnostics += error.diagnostics
                self._note_unreadable(text)

    def _note_unreadable(self, text: str | None) -> None:
        if text is None:
            self._unreadable = None
        elif self._unreadable is not None:
            self._unreadable.update(re.findall(r"[\w-]+", text))

    def _add(self, document: Document) -> None:
        kind = kind_of(document.data)
        if isinstance(kind, Problem):
            self._note_unreadable(encode(document.data))
            return self._report(document, [kind])
        key = resource_key(kind.__name__, str(document.data.get("name")))
        first = self._documents.setdefault(key, document)
        cache_key = digest([self._settings, document.file.is_skill_file, document.index, document.file.digest])
        if first is document and (known := self._cache.resource(cache_key)):
            self._resources[key], self._summaries[key] = known
            return None
        expansion = Expansion(document, self._vars, self._files, self._cache.analyze, self._suggest)
        data = extended(expansion.data, self._cache) if kind is Toolset else expansion.data
        manifest = [data] if isinstance(data, Problem) else validate(kind, data)
        self._report(document, expansion.problems)
        if isinstance(manifest, list):
            reported = {problem.place for problem in expansion.problems}
            self._report(document, (problem for problem in manifest if problem.place not in reported))
        elif first is not document:
            other = first.diagnose(Problem(("name",), ""))
            message = f"the {kind.__name__} '{manifest.name}' is also defined at {other.file}:{other.line}"
            self._report(document, [Problem(("name",), message, "rename or remove one of them")])
        elif isinstance(manifest, Test):
            return self._tests.append((manifest, document))
        elif not expansion.problems:
            self._keep(key, document, manifest, expansion.vars)
            if key in self._resources:
                self._summaries[key] = summarize(self._resources[key])
            if not document.included and not isinstance(manifest, (Toolset, Knowledge)):
                self._cache.add_resource(cache_key, self._resources[key], self._summaries[key])
            return None
        problems = expansion.problems + (manifest if isinstance(manifest, list) else [])
        if first is document and kind is not Test and (rest := salvage(kind, expansion.data, problems)):
            self._salvaged[key] = rest
        return None

    def _keep(self, key: str, document: Document, manifest: Manifest, variables: JsonObject) -> None:
        if isinstance(manifest, Agent):
            manifest = manifest.model_copy(update=_filled(manifest, self._defaults))
        if isinstance(manifest, Toolset):
            if resource := self._toolsets.compile(document, manifest, variables):
                self._resources[key] = resource
            return
        spec = manifest.model_dump(exclude_defaults=True)
        self._manifests[key] = manifest
        if isinstance(manifest, Knowledge):
            self._resources[key], problems = with_documents(manifest, spec, self._files)
            self._report(document, problems)
        else:
            self._resources[key] = Resource(spec, variables)

    def _specs(self) -> list[JsonObject]:
        """Those of broken manifests too, or what they name would be a second error."""
        salvaged = (manifest.model_dump(exclude_defaults=True) for manifest in self._salvaged.values())
        return [*(resource.spec for resource in self._resources.values()), *salvaged]

    def _add_bundled(self) -> None:
        named = named_in(self._specs())
        for name in sorted(named.used | named.denied):
            key = resource_key("Toolset", name)
            if key not in self._documents and self._unreadable is not None and name not in self._unreadable:
                self._bundled[key], self._summaries[key] = compile_bundled(name, self._cache)
                if name in named.used:
                    self._resources[key] = self._bundled[key]


def _filled(own: Agent | Defaults, defaults: Defaults) -> dict[str, Budget]:
    """Each budget, with what it leaves out taken from the defaults. A plan thus shows every bound."""
    budgets = {}
    for name, default in defaults:
        given = {field: amount for field, amount in getattr(own, name) if amount is not None}
        budgets[name] = default.model_copy(update=given) if given else default
    return budgets
