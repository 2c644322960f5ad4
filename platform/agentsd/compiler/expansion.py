"""Fills in what is known at plan time: prompts kept in files, and vars."""

import posixpath
from collections.abc import Iterator

from agentsd.compiler.checks.suggestions import Suggester
from agentsd.compiler.checks.templates import Scope, check_template
from agentsd.compiler.graph import Analyze
from agentsd.contracts.errors import Failure
from agentsd.contracts.values import Json, JsonObject, plain
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.documents import Document, SourceFile
from agentsd.manifests.files import MAX_FILE_BYTES, ProjectFiles
from agentsd.manifests.places import Place, Problem, texts, value_at
from agentsd.manifests.skill import is_run_time
from agentsd.manifests.sources.source import PAGE_EXPRESSIONS, REQUEST_FIELDS
from agentsd.templates import Analysis, compile_value, is_template

_RUN_TIME_FIELDS = {
    "Agent": {"instructions"},
    "Skill": {"output"},
    "Trigger": {"when", "with", "message", "thread", "user", "key"},
}
_RUN_TIME_TOOL_FIELDS = {*REQUEST_FIELDS, "refuse", "error", "result"}
_RUN_TIME_PAGE_FIELDS = {("pages", key) for key in PAGE_EXPRESSIONS}


class Expansion:
    """A document's data, with its prompt files read and its plan-time templates rendered."""

    def __init__(
        self, document: Document, variables: JsonObject, files: ProjectFiles, analyze: Analyze, suggest: Suggester
    ) -> None:
        self.data: Json = document.data
        self.problems: list[Problem] = []
        self.vars: JsonObject = {}
        """The vars that its run-time templates read, which the revision must therefore keep."""
        self._document = document
        self._variables = variables
        self._analyze = analyze
        self._scope = Scope(variables, {}, suggest)
        if document.file.is_skill_file or self.data["kind"] == "Test":
            return
        for place, holder in list(_prompt_files(self.data)):
            self._include(place, holder["file"], files)
        for place, text in list(texts(self.data)):
            if not is_template(text):
                continue
            if _is_run_time(self.data["kind"], place):
                self._note_vars(text)
            elif not self._is_literal(place, text):
                value = self._render(place, text)
                self._put(place, value)
                for inner, part in texts(value, place):  # a var may hold whole steps
                    if is_template(part) and _is_run_time(self.data["kind"], inner):
                        self._note_vars(part)

    def _is_literal(self, place: Place, text: str) -> bool:
        """A description may speak of templates, so it is one only if it reads a var."""
        if place[-1] == "description" and "where" not in place:
            return not any(reference.path[0] == "vars" for reference in self._analyze(text).references)
        return place[0] in ("name", "guide")

    def _put(self, place: Place, value: Json) -> None:
        if self.data is self._document.data:
            self.data = plain(self.data)  # the original is cached, and its aliases share their values
        value_at(self.data, place[:-1])[place[-1]] = value

    def _include(self, place: Place, path: str, files: ProjectFiles) -> None:
        known = len(self.problems)
        source = read_source(files, (*place, "file"), self._render((*place, "file"), path))
        if isinstance(source, Problem):
            if len(self.problems) == known:
                self.problems.append(source)
            source = SourceFile(path, "")
        self._document.included[place] = source
        self._put(place, source.text)

    def _note_vars(self, text: str) -> None:
        self.vars |= vars_read(self._analyze(text), self._variables)

    def _render(self, place: Place, text: str) -> Json:
        problems = list(check_template(place, self._analyze(text), self._scope))
        try:
            if not problems:
                return compile_value(text)({"vars": self._variables})
        except Failure as failure:
            problems.append(Problem(place, failure.message))
        self.problems += problems
        return text


def vars_read(analysis: Analysis, variables: JsonObject) -> JsonObject:
    names = [(*it.path, None)[1] for it in analysis.references if it.path[0] == "vars"]
    return (
        variables if None in names else {it: variables[it] for it in names if isinstance(it, str) and it in variables}
    )


def read_source(files: ProjectFiles, place: Place, path: Json, limit: int = MAX_FILE_BYTES) -> SourceFile | Problem:
    """A file that a manifest names. It goes into the revision and the plan, so it must be one of the project's own."""
    if not isinstance(path, str) or "\0" in path:
        return Problem(place, "expected a path")
    path = posixpath.normpath(path)
    try:
        if not files.is_own(path):
            return Problem(place, f"'{path}' is outside the project, or holds its secrets or state")
        text = files.read_within(path, limit)
    except ProjectError as error:
        return Problem(place, f"{path}: {error.diagnostics[0].message}")
    if text is None:
        return Problem(place, f"there is no file '{path}'", "paths are relative to the project's root")
    return SourceFile(path, text)


def _prompt_files(data: JsonObject) -> Iterator[tuple[Place, JsonObject]]:
    prompts: list[tuple[Place, Json]] = [((key,), data.get(key)) for key in ("instructions", "message")]
    if isinstance(steps := data.get("steps"), dict):
        for name, step in steps.items():
            if isinstance(step, dict):
                prompts += ((("steps", name, key), step.get(key)) for key in ("llm", "agent_loop"))
    for place, prompt in prompts:
        if isinstance(prompt, dict) and list(prompt) == ["file"] and isinstance(prompt["file"], str):
            yield place, prompt


def _is_run_time(kind: str, place: Place) -> bool:
    if kind == "Skill" and place[0] == "steps" and len(place) > 2:
        return is_run_time(place[2:])
    if kind == "Toolset" and place[0] in ("http", "openapi") and len(place) > 1:
        if place[1] not in ("tools", "operations") or len(place) < 4:
            return place[1] in ("error", "unknown")
        return place[3] in _RUN_TIME_TOOL_FIELDS or place[3:] in _RUN_TIME_PAGE_FIELDS
    return place[0] in _RUN_TIME_FIELDS.get(kind, ())
