"""The program behind `fs.grep`. It starts for every call, so it imports little."""

import json
import os
import re
import signal
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from agentsd.contracts.values import JsonObject
from agentsd.tools.builtin import fs_disk as disk

_EXCERPT = 500


def _matches(root: Path, files: list[str], pattern: re.Pattern[str], skipped: list[str]) -> Iterator[JsonObject]:
    for path in files:
        text = _text(root, path)
        if text is None:
            skipped.append(path)
        elif text:
            lines = text.removesuffix("\n").removesuffix("\r").replace("\r\n", "\n").split("\n")
            for number, match in enumerate(map(pattern.search, lines), 1):
                if match:
                    yield {"path": path, "line": number, "text": _excerpt(match)}


def _text(root: Path, path: str) -> str | None:
    try:
        with disk.reading(root, path) as file:
            size = os.fstat(file.fileno()).st_size
            return file.read(size).decode("utf-8-sig") if size <= disk.MAX_FILE else None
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
