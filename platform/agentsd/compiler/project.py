"""Compiles a project's files into a revision, or reports all that is wrong with them."""

import dataclasses
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from agentsd.compiler.cache import ParseCache
from agentsd.compiler.catalog import Catalog
from agentsd.compiler.checks.context import CheckContext, Installed
from agentsd.compiler.gathering import Gathering, filled
from agentsd.compiler.incremental import affected
from agentsd.compiler.origin import Origin
from agentsd.compiler.revision import SETTINGS_KEY, Resource, Revision, resource_key
from agentsd.compiler.toolsets import as_written
from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import NotFound, unknown
from agentsd.contracts.values import JsonObject
from agentsd.manifests.diagnostics import Diagnostic, ProjectError, in_order
from agentsd.manifests.documents import Document, SourceFile
from agentsd.manifests.fields import Manifest
from agentsd.manifests.files import PACKS_FOLDER, SETTINGS_FILE, ProjectFiles
from agentsd.manifests.kinds import validate
from agentsd.manifests.lock import Lock, read_lock
from agentsd.manifests.places import Problem
from agentsd.manifests.settings import (
    DEFAULT_BACKLOG,
    DEFAULT_ENVIRONMENT,
    DEFAULT_RETENTION,
    Defaults,
    Environment,
    Settings,
)

if TYPE_CHECKING:
    from agentsd.compiler.packs.vendored import Pack
    from agentsd.manifests.test import Test

_MISNAMED_SETTINGS = "platform.yml"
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
    """The files and folders that it is made from, beside the manifests. No agent may change them."""
    tests: list[tuple["Test", Document]]
    vars: JsonObject
    contents: dict[str, str]
    """By digest, a file that holds each document and resource."""


def read_settings(files: ProjectFiles, cache: ParseCache) -> Settings:
    file = SourceFile(SETTINGS_FILE, files.read_within(SETTINGS_FILE) or "")
    documents = [Document(file, index, data) for index, data in enumerate(cache.documents(file) if file.text else ())]
    if not documents:
        return Settings.model_construct()  # the defaults, without building a schema to check them
    if len(documents) > 1:
        raise ProjectError([documents[1].diagnose(Problem((), f"{SETTINGS_FILE} holds one document"))])
    settings = validate(Settings, documents[0].data)
    if isinstance(settings, list):
        raise ProjectError(map(documents[0].diagnose, settings))
    return settings


def choose_environment(settings: Settings, name: str) -> Environment:
    if name != DEFAULT_ENVIRONMENT and name not in settings.environments:
        hint = "" if settings.environments else "; declare it under `environments` in platform.yaml"
        raise NotFound(unknown("environment", name, settings.environments) + hint)
    return settings.environments.get(name) or Environment()


def _applied_settings(settings: Settings, environment: str) -> JsonObject:
    """Those that a server acts on, where they are not the defaults. They take effect as a manifest does."""
    alerts = (it for it in settings.alerts if environment in (it.environments or [environment]))
    found = {
        "retention": settings.retention != DEFAULT_RETENTION and format_duration(settings.retention),
        "limits": settings.limits.backlog != DEFAULT_BACKLOG and settings.limits.model_dump(),
        "alerts": [it.model_dump(exclude_defaults=True, exclude={"environments"}) for it in alerts],
    }
    return {name: value for name, value in found.items() if value}


class Compilation:
    """One pass over a project. It runs none of the project's code and reads no secret."""

    def __init__(self, files: ProjectFiles, environment: str, cache: ParseCache, lock: Lock | None = None) -> None:
        self._files = files
        self._cache = cache
        written = read_lock(files)
        settings = read_settings(files, cache)
        variables = settings.vars | choose_environment(settings, environment).vars
        defaults = settings.defaults
        defaults = defaults.model_copy(update=filled(defaults, Defaults.model_validate(DEFAULT_BUDGETS)))
        self._own = own = Origin(files, variables, [lock or written], cache)
        if (files.root / _MISNAMED_SETTINGS).exists():
            message = f"this file is not read; call it {SETTINGS_FILE}"
            own.remarks.append(Diagnostic(severity="warning", file=_MISNAMED_SETTINGS, message=message))
        self._found = found = Gathering(defaults, cache)
        for document in own.documents(settings.skill_folders):
            found.add(document, own)
        skill_files = (it.file.path for it in found.documents.values() if it.file.is_skill_file)
        self._folders = {PACKS_FOLDER, *settings.skill_folders, *(path.rpartition("/")[0] for path in skill_files)}
        self.packs: list[Pack] = []
        if files.names(PACKS_FOLDER) or written.packs or settings.packs:
            from agentsd.compiler.packs.vendored import gather_packs

            self.packs = gather_packs(own, settings, written.packs, lock or written, found, cache)
        self._origins = [own, *(pack.origin for pack in self.packs)]
        found.add_bundled(own)
        records = {resource_key("Pack", pack.name): pack.record() for pack in self.packs}
        if applied := _applied_settings(settings, environment):
            records[SETTINGS_KEY] = Resource({"kind": "Settings", "name": SETTINGS_FILE} | applied)
        self._declared = {key for key in found.documents if not key.startswith("Test/")} | records.keys()
        self.revision = Revision(dict(sorted((found.resources | records).items())), found.manifests)
        """All that could be read. It is not to be trusted until `check` has passed."""

    def check(self, installed: Installed) -> Compiled:
        own, found = self._own, self._found
        stale = [name for origin in self._origins for name in origin.toolsets.stale]
        known = self.revision
        if found.bundled.keys() - found.resources.keys():
            known = Revision(self.revision.resources | found.bundled, found.manifests)
        context = CheckContext(
            Catalog(known, installed.tools),
            installed,
            own.vars,
            self._cache.analyze,
            declared=self._declared | found.bundled.keys(),
            unreadable=own.unreadable,
            stale_toolsets=set(stale),
            suggest=found.suggest,
        )
        for key, problem in self._problems(self._to_check(known) | found.salvaged, context):
            found.origins[key].report(found.documents[key], [as_written(found.documents[key], problem)])
        for test, document in found.tests:
            from agentsd.compiler.checks.tests import check_test

            own.report(document, check_test(test, context))
        if self.revision.resources.keys() <= {SETTINGS_KEY} and not own.problems:
            message = f"no manifests in {self._files.root.name}/agents.d or skills.d"
            hint = "`platform init` writes a first project, and `platform -C DIR` chooses another"
            own.problems.append(Diagnostic(file="agents.d", message=message, hint=hint))
        diagnostics = [it for origin in self._origins for it in origin.diagnostics]
        if errors := [it for it in diagnostics if it.severity == "error"]:
            raise ProjectError(diagnostics + [it for pack in self.packs for it in pack.missed_by(errors)])
        if not any(origin.problems for origin in self._origins):
            self._cache.add_passed(found.summaries)
        self._cache.keep()
        includes = sorted(self._folders.union(self._files.includes))
        contents = {content: path for path, content in self._files.digests.items()}
        return Compiled(self.revision, in_order(diagnostics), stale, includes, found.tests, own.vars, contents)

    def diagnose(self, key: str, problem: Problem) -> Diagnostic | None:
        """The problem at its place in the files, if they have this manifest."""
        document = self._found.documents.get(key)
        return document.diagnose(problem) if document else None

    def _problems(self, manifests: dict[str, Manifest], context: CheckContext) -> Iterator[tuple[str, Problem]]:
        if not manifests:  # all have passed as they stand
            return
        from agentsd.compiler.checks.project import check_project

        for origin in self._origins:
            its = {key: manifest for key, manifest in manifests.items() if self._found.origins[key] is origin}
            yield from check_project(its, dataclasses.replace(context, vars=origin.vars))

    def _to_check(self, known: Revision) -> dict[str, Manifest]:
        keys = affected(self._cache.passed(), self._found.summaries, known) - self._found.bundled.keys()
        return {key: self.revision.manifest(key) for key in self._found.resources if key in keys}
