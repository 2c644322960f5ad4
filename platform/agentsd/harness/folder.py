"""Finds a folder's tools, and notices when their files are saved."""

import asyncio
from collections.abc import Iterable
from pathlib import Path

from agentsd.contracts.disk import stamp_of
from agentsd.contracts.errors import InvalidInput
from agentsd.manifests.python_sources import gather
from agentsd.tools.python.loader import ToolsetError, add_files
from agentsd.tools.tool import Tool

PATTERNS = ("tools/*.py", "*.tool.py")
_POLL = 0.25


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._stamps: dict[str, object] = {}
        """Of each file that the last load looked for, from before it was read."""

    def add_to(self, tools: dict[str, Tool], toolset: str) -> None:
        """This runs the files."""
        self._stamps = self._stamped(())
        try:
            for entries in self._entries():
                sources = {path: text for entry in entries for path, text in gather(entry, self._read).items()}
                add_files(tools, toolset, entries, sources)
        except SyntaxError as error:
            raise InvalidInput(f"{error.filename}:{error.lineno}: not valid Python: {error.msg}") from None
        except ToolsetError as error:
            raise InvalidInput(f"{error.file}:{error.line}: {error.message}") from None

    async def saved(self) -> None:
        """Wait until the files differ from the last load, and have stopped changing."""
        seen = self._stamps
        while True:
            await asyncio.sleep(_POLL)
            before, seen = seen, await asyncio.to_thread(self._stamped, self._stamps)
            if before == seen != self._stamps:
                return

    def _entries(self) -> list[list[str]]:
        found = ((path for path in self._root.glob(it) if path.name[0] not in "._") for it in PATTERNS)
        return [sorted(str(path.relative_to(self._root)) for path in paths) for paths in found]

    def _stamped(self, paths: Iterable[str]) -> dict[str, object]:
        return {path: stamp_of(self._root / path) for group in (paths, *self._entries()) for path in group}

    def _read(self, path: str) -> str | None:
        self._stamps.setdefault(path, stamp_of(self._root / path))
        try:
            return (self._root / path).read_text(encoding="utf-8-sig")
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, UnicodeError) as error:
            reason = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
            raise InvalidInput(f"{path} cannot be read: {reason}") from None
