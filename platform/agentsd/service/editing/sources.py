"""Finds the text of a skill, and stands in for the files of a server that has none."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct

from agentsd.compiler.bundled import is_bundled
from agentsd.compiler.cache import ParseCache
from agentsd.compiler.revision import Resource, Revision
from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.contracts.values import JsonObject, encode
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.documents import SourceFile
from agentsd.manifests.editing.document import as_read
from agentsd.manifests.files import LOCK_FILE, SETTINGS_FILE, ProjectFiles
from agentsd.manifests.kinds import KINDS, validate
from agentsd.manifests.lock import Lock, LockedToolset
from agentsd.manifests.places import value_at
from agentsd.manifests.skill import Skill
from agentsd.manifests.yaml_writing import write
from agentsd.reconciler.project import Project
from agentsd.service.authoring import limits
from agentsd.service.authoring.drafts import fingerprint
from agentsd.store.drafts import Draft

_NOT_OURS = "it comes with agentsd, from a pack or from a SKILL.md"


class SkillDraft(Draft, frozen=True):
    """A whole file as it would be saved, with its own line endings. The editor keeps nothing between calls."""

    document: int
    """Which of the file's documents the skill is, from 0."""


class SkillSource(Struct, frozen=True):
    draft: SkillDraft
    read_only: str | None = None
    """Why it cannot be edited."""
    unsavable: str | None = None
    """Why an edit cannot be written here, and must be copied or downloaded."""


def written_skills(root: Path, cache: ParseCache) -> Iterator[tuple[str, str, int]]:
    """The name, file and document of each skill in the project's own YAML. A file that does not parse has none."""
    files = ProjectFiles(root)
    for path in files.manifests():
        try:
            file = SourceFile(path, files.read(path) or "")
            documents = [] if file.is_skill_file else cache.documents(file)
        except ProjectError:
            continue
        for index, data in enumerate(documents):
            if value_at(data, ("kind",)) == "Skill" and isinstance(data.get("name"), str):
                yield data["name"], path, index


def find(project: Project, name: str, cache: ParseCache, fileless: bool) -> SkillSource:
    """With `fileless`, the project is made of `stand_ins`."""
    root, known = project.root, project.draft().skills
    is_lent = fileless and name in known and (known[name].guide is not None or is_bundled(known[name]))
    for found, path, index in written_skills(root, cache):
        if found == name and not is_lent:
            content = (root / path).read_bytes().decode()
            draft = SkillDraft(path, content, fingerprint(as_read(content)), index)
            return SkillSource(draft, None, unsavable(root, path))
    if name in known:
        spec = known.resources[name].spec
        return SkillSource(SkillDraft(_path(spec), write(spec), None, 0), _NOT_OURS)
    for path in (files := ProjectFiles(root)).manifests():
        if re.search(rf"name\W+{re.escape(name)}(?![\w-])", text := files.read(path) or ""):
            cache.documents(SourceFile(path, text))  # its file may not parse, which this says
    return _begin(root, name)


def _begin(root: Path, name: str) -> SkillSource:
    spec = {"kind": "Skill", "name": name}
    if isinstance(problems := validate(Skill, spec | {"guide": ""}), list):
        raise InvalidInput(problems[0].message)
    path = _path(spec)
    if (root / path).exists():
        raise Conflict(f"there is no skill '{name}', and a new one cannot be made, since there is a file {path}")
    return SkillSource(SkillDraft(path, write(spec), None, 0), None, unsavable(root, path))


def unsavable(root: Path, path: str) -> str | None:
    try:
        limits.check_paths(root, [path])
    except InvalidInput as error:
        return str(error)
    present = [it for it in (root / path, *(root / path).parents) if it.exists()]
    needed = present[: 2 if present[0].is_file() else 1]
    return None if all(os.access(it, os.W_OK) for it in needed) else f"the server may not write {path}"


def stand_ins(applied: Revision, environment: str) -> dict[str, str]:
    """Files that compile to the applied revision, but for the documents of its Knowledge."""
    kept = [it for key, it in applied.resources.items() if key.partition("/")[0] in KINDS]
    texts = {_path(it.spec): write({"kind": it.spec["kind"]} | _without_documents(it)) for it in kept}
    locked = {}
    for name, it in applied.toolsets.resources.items():
        texts |= it.sources
        locked[name] = LockedToolset(it.source_digest, list(it.tools.values()))
    variables = {name: value for it in kept for name, value in it.vars.items()}
    settings = {"vars": variables, "environments": {environment: {}}}
    return texts | {SETTINGS_FILE: encode(settings), LOCK_FILE: Lock(toolsets=locked).text()}


def _without_documents(resource: Resource) -> JsonObject:
    return resource.spec | {"files": []} if resource.spec["kind"] == "Knowledge" else resource.spec


def _path(spec: JsonObject) -> str:
    return (
        f"skills.d/{spec['name']}.yaml" if spec["kind"] == "Skill" else f"agents.d/{spec['kind']}/{spec['name']}.yaml"
    )
