"""Which of a project's files a bundle carries. They are chosen, so nothing else in the folder can leak."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from agentsd.contracts.errors import InvalidInput
from agentsd.manifests.files import STORE_FILE, ProjectFiles, is_private
from agentsd.manifests.sources.mcp import McpSource
from agentsd.reconciler.project import Project
from agentsd.reconciler.uploads import pack
from agentsd.service.deploy.needs import leads_out
from agentsd.service.deploy.placing import RECORD, File

REQUIREMENTS = "requirements.txt"
MAX_BYTES = 512 << 20

_CODE = (".py", ".js", ".mjs", ".cjs", ".ts", ".sh", "package.json")
_NOT_CARRIED = (STORE_FILE, RECORD, "pyvenv.cfg")
"""They mark the folders of a state, a bundle and a virtual environment."""


def cargo(project: Project, servers: Iterable[McpSource], includes: Iterable[str]) -> dict[str, File]:
    """What compiling reads, the code of MCP servers, and whatever else was asked for."""
    root, upload = project.root, pack(project)
    paths = {*upload.files, *upload.documents}
    for server in servers:
        paths.update(_code_of(server, project))
    for path in includes:
        if leads_out(path) or not (found := list(_files_at(project, os.path.normpath(path)))):
            raise InvalidInput(
                f"--include {path}: there is nothing to carry; give a file or a folder, counted from the project's "
                "root, that is neither a secret nor state"
            )
        paths.update(found)
    if sum((root / path).stat().st_size for path in paths) > MAX_BYTES:
        raise InvalidInput(f"a bundle carries at most {MAX_BYTES >> 20} MiB of a project's files")
    return {os.path.normpath(path): File.read(root / path) for path in sorted(paths)}


def _code_of(server: McpSource, project: Project) -> Iterator[str]:
    """Its program, and the code in the folder of each script that it names, unless that is the whole project. Any
    other file there may be a key."""
    for word in (server.command or "", *server.args):
        path = os.path.normpath(Path(server.cwd or "", word))
        is_code = word == server.command or word.endswith(_CODE)
        if is_code and not leads_out(path) and os.path.isfile(project.root / path):  # noqa: PTH113 (takes any text)
            around = _files_at(project, path.rpartition("/")[0] or path)
            yield from (it for it in around if it == path or it.endswith(_CODE))


def _files_at(project: Project, path: str) -> Iterator[str]:
    root, states = project.root, {project.state, *project.states}
    if any(map((root / path).is_relative_to, states)):
        return
    found = [root / path]
    for folder, folders, names in os.walk(root / path):
        if Path(folder) in states or (Path(folder) != root and any(it in names for it in _NOT_CARRIED)):
            folders.clear()
            continue
        folders[:] = [it for it in folders if not it.startswith(".") and it != "__pycache__"]
        found += (Path(folder, it) for it in names if not it.startswith(".") and it not in _NOT_CARRIED)
    files = ProjectFiles(root)
    for file in found:
        inner = str(file.relative_to(root))
        if file.is_file() and files.is_own(inner) and not is_private(file.name) and file.suffix != ".env":
            yield inner
