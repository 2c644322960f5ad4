"""Makes a Skill of a SKILL.md folder. A revision holds the digest of each resource, and the store their bytes."""

import os
import re
import unicodedata
from collections.abc import Iterator

from agentsd.compiler.guide_rules import READ, RUN
from agentsd.compiler.revision import Resource
from agentsd.contracts.values import JsonObject, as_text, digest, well_formed
from agentsd.manifests.diagnostics import ProjectError
from agentsd.manifests.documents import REST, Document
from agentsd.manifests.files import FOLDERS, STORE_FILE, ProjectFiles
from agentsd.manifests.places import Problem

MAX_RESOURCES = 2000
MAX_BYTES = 64 << 20

_KEYS = ("name", "description", "license", "compatibility", "metadata", "allowed-tools", REST)
_LENGTHS = {"name": 64, "description": 1024, "compatibility": 500}
_MAX_LISTED = 100


def as_skill(written: Document) -> tuple[Document, list[Problem]]:
    """The manifest, and a warning for each departure from the specification. Published skills have many."""
    header, folder = written.data, written.file.path.split("/")[-2]
    given = "" if header.get("name") is None else as_text(header["name"])
    name = _usable(given) or _usable(folder) or f"skill-{digest(given or well_formed(folder))[:8]}"
    description = "" if header.get("description") is None else as_text(header["description"]).strip()
    data = {"kind": "Skill", "name": name, "description": description, "guide": header[REST]["body"]}
    warnings = [it._replace(severity="warning") for it in _departures(header, given, name, folder)]
    return Document(written.file, written.index, data), warnings


def _usable(name: str) -> str:
    plain = "".join(it for it in unicodedata.normalize("NFKD", name).lower() if not unicodedata.combining(it))
    return re.sub(r"[^a-z0-9_-]+", "-", plain).strip("-_")[:100]


def _departures(header: JsonObject, given: str, name: str, folder: str) -> Iterator[Problem]:
    for key in header[REST]["not_yaml"]:
        yield Problem((key,), f"the value of '{key}' is not valid YAML, so it is taken as text", "quote it")
    if given != name:
        cause = "is not only a-z, digits and '-'" if given else "is missing"
        yield Problem(("name",), f"the name {cause}, so the skill is called '{name}'")
    elif "_" in name or "--" in name:
        yield Problem(("name",), "the Agent Skills specification allows no '_' or '--' in a name")
    elif folder != name and folder not in FOLDERS:
        yield Problem(("name",), f"the skill is called '{name}', although its folder is '{well_formed(folder)}'")
    if not isinstance(description := header.get("description"), str) or not description.strip():
        yield Problem(("description",), "'description' should be text that tells a model when to use the skill")
    for key, most in _LENGTHS.items():
        if isinstance(value := header.get(key), str) and len(value) > most:
            yield Problem((key,), f"'{key}' has {len(value):,} characters, and the specification allows {most:,}")
    if extra := [key for key in header if key not in _KEYS]:
        message = f"not in the Agent Skills specification, and so without effect: {', '.join(extra)}"
        yield Problem((extra[0],), message, at_key=True)


def with_resources(skill_file: str, spec: JsonObject, files: ProjectFiles) -> tuple[Resource, list[Problem]]:
    folder, _, own = skill_file.rpartition("/")
    if folder in FOLDERS:  # what lies beside it is manifests
        return Resource(spec), []
    digests, problems, size, inside = {}, [], 0, ProjectFiles(files.root / folder)
    try:
        paths = files.tree(folder, lambda name: name[0] == "." or name == "__pycache__", MAX_RESOURCES + 2)
        states = tuple(it.removesuffix(STORE_FILE) for it in paths if it.rpartition("/")[2] == STORE_FILE)
        for path in (it for it in paths if it != own and not it.startswith(states)):
            file = inside.root / path
            if well_formed(path) != path or not path.isprintable():
                problems.append(_left_out(ascii(path), "its name is not plain UTF-8 text"))
            elif file.is_symlink() and not inside.is_own(path):
                problems.append(_left_out(path, "it is a link out of the skill's folder, or to secrets"))
            elif not os.path.isfile(file):  # noqa: PTH113 (pathlib raises for a link that loops)
                problems.append(_left_out(path, "it is neither a file nor a link to one"))
            elif (size := size + file.stat().st_size) > MAX_BYTES or len(paths) > MAX_RESOURCES + 1:
                limits = f"{MAX_RESOURCES:,} files and {MAX_BYTES >> 20} MiB"
                return Resource(spec), [Problem(("name",), f"a skill's resources may be at most {limits}")]
            else:
                digests[path] = files.digest(f"{folder}/{path}", MAX_BYTES)
    except ProjectError as error:
        problems += [Problem(("name",), f"{it.file}: {it.message}") for it in error.diagnostics]
    if digests:
        spec = spec | {"guide": f"{spec['guide']}\n\n{_listing(spec['name'], list(digests))}"}
    return Resource(spec, sources=digests), problems


def _left_out(path: str, cause: str) -> Problem:
    return Problem(("name",), f"{path} is left out of the skill's resources: {cause}", None, "warning")


def _listing(skill: str, paths: list[str]) -> str:
    lines = [f"- {path}" for path in sorted(paths, key=lambda path: (path.count("/"), path))[:_MAX_LISTED]]
    if len(paths) > _MAX_LISTED:
        lines.append(f"- and {len(paths) - _MAX_LISTED:,} more: read a folder to list it")
    advice = f"Read one with {READ}. Run a script with {RUN}, if you have that tool."
    return "\n".join((f'<skill_resources skill="{skill}">', advice, *lines, "</skill_resources>"))
