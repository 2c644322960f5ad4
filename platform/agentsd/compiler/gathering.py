"""Turns documents into the resources of a revision, one by one. What concerns several is left to the checks."""

from typing import TYPE_CHECKING, cast

from agentsd.compiler.agent_skills import with_resources
from agentsd.compiler.bundled import compile_bundled, extended, named_in, wanted_documents
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.checks.suggestions import Suggester
from agentsd.compiler.expansion import Expansion
from agentsd.compiler.incremental import Summary, summarize
from agentsd.compiler.origin import Origin
from agentsd.compiler.revision import Resource, resource_key
from agentsd.contracts.values import JsonObject, digest
from agentsd.manifests.agent import Agent, Budget
from agentsd.manifests.documents import Document
from agentsd.manifests.fields import Manifest
from agentsd.manifests.kinds import KINDS, validate
from agentsd.manifests.places import Problem
from agentsd.manifests.salvage import salvage
from agentsd.manifests.settings import Defaults
from agentsd.manifests.toolset import Toolset

if TYPE_CHECKING:
    from agentsd.manifests.knowledge import Knowledge
    from agentsd.manifests.test import Test


class Gathering:
    def __init__(self, defaults: Defaults, cache: ParseCache) -> None:
        self._defaults = defaults
        self._defaults_digest = digest(defaults)
        self._cache = cache
        self.suggest = Suggester()
        self.documents: dict[str, Document] = {}
        self.origins: dict[str, Origin] = {}
        self.manifests: dict[str, Manifest] = {}
        self.resources: dict[str, Resource] = {}
        self.summaries: dict[str, Summary] = {}
        self.bundled: dict[str, Resource] = {}
        self.tests: list[tuple[Test, Document]] = []
        self.salvaged: dict[str, Manifest] = {}

    def add(self, document: Document, origin: Origin) -> None:
        kind, is_skill_file = KINDS[document.data["kind"]], document.file.is_skill_file
        key = resource_key(kind.__name__, str(document.data.get("name")))
        first = self.documents.setdefault(key, document)
        self.origins.setdefault(key, origin)
        cache_key = f"{origin.vars_digest:.24}{self._defaults_digest:.24}{document.file.digest}{document.index}"
        if first is document and not is_skill_file and (known := self._cache.resource(cache_key)):
            self.resources[key], self.summaries[key] = known
            return None
        expansion = Expansion(document, origin.vars, origin.files, self._cache.analyze, self.suggest)
        data = extended(expansion.data, self._cache) if kind is Toolset else expansion.data
        manifest = [data] if isinstance(data, Problem) else validate(kind, data)
        origin.report(document, expansion.problems)
        if isinstance(manifest, list):
            reported = {problem.place for problem in expansion.problems}
            origin.report(document, (problem for problem in manifest if problem.place not in reported))
        elif first is not document:
            other = first.diagnose(Problem(("name",), ""))
            message = f"the {kind.__name__} '{manifest.name}' is also defined at {other.file}:{other.line}"
            origin.report(document, [Problem(("name",), message, "rename or remove one of them")])
        elif kind.__name__ == "Test":
            return self.tests.append((cast("Test", manifest), document))
        elif not expansion.problems:
            self._keep(key, document, manifest, expansion.vars)
            if key in self.resources:
                self.summaries[key] = summarize(self.resources[key])
            if not (document.included or is_skill_file or kind.__name__ in ("Toolset", "Knowledge")):
                self._cache.add_resource(cache_key, self.resources[key], self.summaries[key])
            return None
        problems = expansion.problems + (manifest if isinstance(manifest, list) else [])
        if first is document and kind.__name__ != "Test" and (rest := salvage(kind, expansion.data, problems)):
            self.salvaged[key] = rest
        return None

    def _keep(self, key: str, document: Document, manifest: Manifest, variables: JsonObject) -> None:
        origin = self.origins[key]
        if isinstance(manifest, Agent):
            manifest = manifest.model_copy(update=filled(manifest, self._defaults))
        if isinstance(manifest, Toolset):
            if resource := origin.toolsets.compile(document, manifest, variables):
                self.resources[key] = resource
            return
        spec = manifest.model_dump(exclude_defaults=True)
        if document.file.is_skill_file:
            self.resources[key], problems = with_resources(document.file.path, spec, origin.files)
            origin.report(document, problems)
            return
        self.manifests[key] = manifest
        if spec["kind"] == "Knowledge":
            from agentsd.compiler.knowledge import with_documents

            self.resources[key], problems = with_documents(cast("Knowledge", manifest), spec, origin.files)
            origin.report(document, problems)
        else:
            self.resources[key] = Resource(spec, variables)

    def add_bundled(self, project: Origin) -> None:
        """What comes with agentsd, as far as the rest names it."""
        while included := wanted_documents(self._specs(), self.documents.keys(), self._cache):
            for document in included:
                self.add(document, project)
        named = named_in(self._specs())
        for name in sorted(named.used | named.denied):
            key = resource_key("Toolset", name)
            if key not in self.documents and project.unreadable is not None and name not in project.unreadable:
                self.bundled[key], self.summaries[key] = compile_bundled(name, self._cache)
                if name in named.used:
                    self.resources[key] = self.bundled[key]

    def _specs(self) -> list[JsonObject]:
        """Those of broken manifests too, or what they name would be a second error."""
        salvaged = (manifest.model_dump(exclude_defaults=True) for manifest in self.salvaged.values())
        return [*(resource.spec for resource in self.resources.values()), *salvaged]


def filled(own: Agent | Defaults, defaults: Defaults) -> dict[str, Budget]:
    """Each budget, with what it leaves out taken from the defaults. A plan thus shows every bound."""
    budgets = {}
    for name, default in defaults:
        given = {field: amount for field, amount in getattr(own, name) if amount is not None}
        budgets[name] = default.model_copy(update=given) if given else default
    return budgets
