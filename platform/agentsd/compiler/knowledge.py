"""Finds the documents that a Knowledge names. A revision holds the digest of each, and the store their bytes."""

from collections.abc import Callable
from posixpath import normpath

from agentsd.compiler.revision import Resource
from agentsd.contracts.values import JsonObject, well_formed
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.knowledge import MAX_DOCUMENT_BYTES, SUFFIXES, Knowledge
from agentsd.manifests.places import Problem
from agentsd.policy.globs import is_glob, literal_prefix, matcher

_ANY_DEPTH = 64


def with_documents(knowledge: Knowledge, spec: JsonObject, files: ProjectFiles) -> tuple[Resource, list[Problem]]:
    excluded = [matcher(glob, True) for it in knowledge.exclude for glob in (normpath(it), normpath(f"{it}/**"))]
    digests: dict[str, str] = {}
    problems = []
    for index, pattern in enumerate(knowledge.files):
        place = ("files", index) if len(knowledge.files) > 1 else ("files",)
        try:
            paths = _find(files, normpath(pattern), lambda path: any(matches(path) for matches in excluded))
        except ProjectError as error:
            problems += [Problem(place, f"{it.file}: {it.message}") for it in error.diagnostics]
            continue
        if not paths:
            hint = "hidden files, state and links that leave the project are never taken"
            problems.append(Problem(place, f"'{pattern}' matches no document", hint, "warning"))
        for path in paths:
            try:
                if well_formed(path) != path:
                    problems.append(Problem(place, f"{well_formed(path)}: its name is not UTF-8 text", "rename it"))
                elif path not in digests:
                    digests[path] = files.digest(path, MAX_DOCUMENT_BYTES)
            except ProjectError as error:
                problems.append(Problem(place, f"{path}: {error.diagnostics[0].message}", "list it under `exclude`"))
    return Resource(spec, sources=dict(sorted(digests.items()))), problems


def _find(files: ProjectFiles, pattern: str, excluded: Callable[[str], bool]) -> list[str]:
    if not is_glob(pattern) and (files.root / pattern).is_dir():
        pattern = normpath(f"{pattern}/**")
    folder, matches = literal_prefix(pattern).rpartition("/")[0], matcher(pattern, True)
    depth = _ANY_DEPTH if "**" in pattern else pattern.count("/") - folder.count("/") - bool(folder)

    def wanted(path: str) -> bool:
        return bool(matches(path)) and (path.lower().endswith(SUFFIXES) or not pattern.endswith("*"))

    return files.find(folder, depth, wanted, excluded)
