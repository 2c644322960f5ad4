"""Searches files for a regular expression.

A match can take exponential time and cannot be interrupted in a thread, so it runs in a process of its own.
"""

import json
import signal
import stat
from pathlib import Path

from agentsd.contracts.errors import ToolError
from agentsd.contracts.processes import run_module
from agentsd.contracts.values import JsonObject
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import matching
from agentsd.tools.builtin.fs_paths import Workspace

MAX_SECONDS = 10.0
_SEARCHER = "agentsd.tools.builtin.fs_search"


def candidates(workspace: Workspace, path: str, glob: str) -> list[str]:
    """The files to search: the path itself, or those under it that match. This blocks."""
    found = disk.status(workspace.root, path)
    if found and not stat.S_ISDIR(found.st_mode):
        disk.require_file(found.st_mode)
        return [path]
    pattern = glob if "/" in glob else f"**/{glob}"
    files = (inner for inner, found in matching(workspace, path, pattern) if stat.S_ISREG(found.st_mode))
    return sorted(inner for inner in files if not workspace.unreadable(inner))


async def search(root: Path, files: list[str], arguments: JsonObject) -> JsonObject:
    job = json.dumps({**arguments, "root": str(root), "files": files, "seconds": MAX_SECONDS}).encode()
    status, output, complaint = await run_module(_SEARCHER, stdin=job)
    if status == -signal.SIGALRM:
        raise ToolError(f"the search took over {MAX_SECONDS:g} seconds; simplify the pattern or search fewer files")
    if status:
        raise ToolError(complaint or "the search was stopped")
    result: JsonObject = json.loads(output)
    return result
