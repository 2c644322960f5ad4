"""Remembers, by content, what parsing and compiling gave."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

import msgspec
from msgspec import Struct

from agentsd.compiler.incremental import Summary
from agentsd.compiler.revision import Resource
from agentsd.contracts.disk import write_whole
from agentsd.contracts.values import Json, encode
from agentsd.manifests.documents import SourceFile
from agentsd.templates import Analysis, analyze

_SPARE_TEMPLATES = 50
_PARTS = (
    *("contracts", "manifests", "manifests/sources", "templates", "policy"),
    *("compiler", "compiler/checks", "compiler/openapi", "tools/builtin"),
)


class _Entries(Struct):
    parser: str = ""
    documents: dict[str, list[Json]] = {}
    templates: dict[str, Analysis] = {}
    resources: dict[str, tuple[Resource, Summary]] = {}
    passed: dict[str, Summary] = {}


class ParseCache:
    """Kept outside the project, so that no commit can make a plan differ from the files. None keeps it in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._used = _Entries(_parser_version())
        self._known = _Entries()
        self._missed = False
        if path:
            with suppress(OSError, msgspec.DecodeError):
                stored = msgspec.json.decode(path.read_bytes(), type=_Entries)
                if stored.parser == self._used.parser:
                    self._known = stored

    def documents(self, file: SourceFile) -> list[Json]:
        key = f"{file.is_skill_file:d}{file.digest}"
        if key not in self._known.documents:
            self._known.documents[key], self._missed = file.read(), True
        found = self._used.documents[key] = self._known.documents[key]
        return found

    def analyze(self, text: str) -> Analysis:
        if text not in self._known.templates:
            self._known.templates[text], self._missed = analyze(text), True
        found = self._used.templates[text] = self._known.templates[text]
        return found

    def resource(self, key: str) -> tuple[Resource, Summary] | None:
        """What a document compiled to. The key holds all that this depends on."""
        if found := self._known.resources.get(key):
            self._used.resources[key] = found
        return found

    def add_resource(self, key: str, resource: Resource, summary: Summary) -> None:
        self._used.resources[key], self._missed = (resource, summary), True

    def passed(self) -> dict[str, Summary]:
        """The manifests that last passed the checks, with nothing to report."""
        return self._known.passed

    def add_passed(self, summaries: dict[str, Summary]) -> None:
        self._used.passed = summaries
        self._missed = self._missed or self._used.passed != self._known.passed

    def keep(self) -> None:
        """Keep what was used since the last call. It is called only for valid files, which hold no secret."""
        if len(self._known.templates) <= _SPARE_TEMPLATES * len(self._used.documents):
            self._used.templates = self._known.templates  # those of unchanged manifests were not asked for
        self._known, self._used = self._used, _Entries(self._used.parser)
        # Only a process's first reading is written out. A server would otherwise write it all at each saved edit.
        path, self._path = self._path, None
        if path and self._missed:
            with suppress(OSError):
                path.parent.mkdir(parents=True, exist_ok=True)
                write_whole(path, encode(self._known).encode(), 0o600)


@cache
def _parser_version() -> str:
    package = Path(__file__).parent.parent
    files = (entry for part in _PARTS for entry in os.scandir(package / part) if entry.is_file())
    stamps = sorted((entry.path, entry.stat().st_mtime_ns, entry.stat().st_size) for entry in files)
    return hashlib.sha256(repr(stamps).encode()).hexdigest()
