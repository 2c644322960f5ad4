"""What may be drafted: manifests and prompts, and nothing that would run before a plan is applied."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from agentsd.compiler.project import Compiled
from agentsd.compiler.revision import Revision
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.taming import UNSEEN
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.documents import SourceFile, is_skill_file
from agentsd.manifests.files import ProjectFiles
from agentsd.manifests.masking import hide_credentials
from agentsd.manifests.places import Problem

MAX_DRAFTS = 50
MAX_CHARACTERS = 100_000
DRAFTABLE = re.compile(r"(agents|skills)\.d/(\w[\w-]{0,63}/){0,4}\w[\w.-]{0,99}\.(yaml|yml|md|txt)", re.ASCII)


def check_paths(root: Path, paths: Collection[str]) -> None:
    if len(paths) > MAX_DRAFTS:
        raise InvalidInput(f"a thread holds at most {MAX_DRAFTS} drafts")
    if len({path.lower() for path in paths}) < len(paths):
        raise InvalidInput("two drafts' paths differ only in case")
    for path in paths:
        if (
            not DRAFTABLE.fullmatch(path)
            or is_skill_file(path.rpartition("/")[2])
            or not ProjectFiles(root).is_own(path)
        ):
            raise InvalidInput(
                f"{path!r:.200} cannot be drafted: a draft is a .yaml manifest or a .md or .txt prompt under agents.d/ "
                "or skills.d/, such as agents.d/digest.yaml"
            )
        parts = path.split("/")
        for depth in range(1, len(parts) + 1):
            place = root.joinpath(*parts[:depth])
            if place.is_symlink():
                raise InvalidInput(f"{path} cannot be drafted: {place.relative_to(root)} is a link")
            if depth > 1 and place.is_dir() and any(map(is_skill_file, os.listdir(place))):  # noqa: PTH208
                raise InvalidInput(f"{path} cannot be drafted: it would be a part of the skill in that folder")


def check_content(path: str, content: str, original: str | None) -> None:
    """A person must be able to see all that they accept, and must lose nothing that the host could not see."""
    if len(content) > MAX_CHARACTERS:
        raise InvalidInput(f"{path} is longer than {MAX_CHARACTERS:,} characters; split it")
    if found := UNSEEN.search(content):
        raise InvalidInput(f"{path} holds the invisible character U+{ord(found[0]):04X}")
    lines = set((original or "").split("\n"))
    if starred := (set(map(hide_credentials, lines)) - lines).intersection(content.split("\n")):
        raise InvalidInput(f"{path} would lose the value that is starred out in {min(starred)!r}; ask the person")


def new_code(before: Revision, after: Revision, file: str) -> Iterator[Diagnostic]:
    """Locking a Toolset runs its code or asks its server, and `apply` and `test` lock before anyone is asked."""
    for name, resource in after.toolsets.resources.items():
        old = before.toolsets.resources.get(name)
        if after.toolsets[name].locked and (old is None or replace(old, tools={}) != replace(resource, tools={})):
            message = f"a draft cannot add or change the `{after.toolsets[name].source_name}` Toolset '{name}'"
            yield Diagnostic(file=file, message=message, hint="a person must write that; use `http` for an API")


def real_tests(compiled: Compiled, originals: Mapping[str, str | None]) -> Iterator[Diagnostic]:
    """No plan shows a Test, so a new one must reach nothing. `originals` are the files that the drafts replace."""
    for test, document in compiled.tests:
        if test.real and (path := document.file.path) in originals:
            try:
                known = document.data in SourceFile(path, originals[path] or "").read()
            except ProjectError:
                known = False
            if not known:
                yield document.diagnose(Problem(("real",), "a drafted Test cannot have `real`", "give it stand-ins"))
