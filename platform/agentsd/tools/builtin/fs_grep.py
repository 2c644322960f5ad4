"""Searches files for a regular expression.

A match can take exponential time and cannot be interrupted in a thread, so it runs in a process of its own: this
module, run as a program.
"""

import json
import re
import signal
import stat
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agentsd.contracts.errors import ToolError
from agentsd.contracts.values import JsonObject
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import matching
from agentsd.tools.builtin.fs_paths import Workspace

MAX_SECONDS = 10.0
_EXCERPT = 500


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
    from agentsd.contracts.processes import run_module  # the search's own process needs no asyncio

    job = json.dumps({**arguments, "root": str(root), "files": files, "seconds": MAX_SECONDS}).encode()
    status, output, complaint = await run_module(__name__, stdin=job)
    if status == -signal.SIGALRM:
        raise ToolError(f"the search took over {MAX_SECONDS:g} seconds; simplify the pattern or search fewer files")
    if status:
        raise ToolError(complaint or "the search was stopped")
    result: JsonObject = json.loads(output)
    return result


def _matches(root: Path, files: list[str], pattern: re.Pattern[str], skipped: list[str]) -> Iterator[JsonObject]:
    for path in files:
        text = _text(root, path)
        if text is None:
            skipped.append(path)
        elif text:
            for number, line in enumerate(text.removesuffix("\n").split("\n"), 1):
                if match := pattern.search(line.removesuffix("\r")):
                    yield {"path": path, "line": number, "text": _excerpt(match)}


def _text(root: Path, path: str) -> str | None:
    try:
        with disk.reading(root, path) as file:
            data = file.read(disk.MAX_FILE + 1)
        return data.decode("utf-8-sig") if len(data) <= disk.MAX_FILE else None
    except (OSError, UnicodeDecodeError):
        return None


def _excerpt(match: re.Match[str]) -> str:
    line = match.string
    start = max(0, min(match.start() - _EXCERPT // 5, len(line) - _EXCERPT))
    end = start + _EXCERPT
    return ("…" if start else "") + line[start:end] + ("…" if end < len(line) else "")


def _main() -> None:
    job = json.load(sys.stdin)
    # The alarm ends this process even if the one that started it is gone.
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, job["seconds"])
    try:
        pattern = re.compile(job["pattern"], re.IGNORECASE if job["ignore_case"] else 0)
    except (re.error, OverflowError, RecursionError) as error:
        sys.exit(f"the pattern is not a valid regular expression: {error}")

    skipped: list[str] = []
    offset, limit = int(job["offset"]), int(job["limit"])
    page = list(islice(_matches(Path(job["root"]), job["files"], pattern, skipped), offset, offset + limit + 1))
    json.dump({"matches": page[:limit], "more": len(page) > limit, "skipped": len(skipped)}, sys.stdout)


if __name__ == "__main__":
    _main()
