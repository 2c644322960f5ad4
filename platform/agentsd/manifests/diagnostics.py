"""Problems found in a project's files, each tied to the place that must change."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias
from unicodedata import combining, east_asian_width

from msgspec import Struct
from msgspec.structs import force_setattr

from agentsd.contracts.errors import AgentsdError
from agentsd.manifests.masking import credentials, hide_credentials, hide_keys

Severity: TypeAlias = Literal["error", "warning"]

_SHOWN_WIDTH = 2000


class Diagnostic(Struct, frozen=True, kw_only=True):
    """Lines and columns count from 1. Whoever makes one, it holds nothing that looks like a credential."""

    severity: Severity = "error"
    message: str
    file: str
    line: int = 1
    column: int = 1
    source: str = ""
    hint: str | None = None

    def __post_init__(self) -> None:
        message = self.message
        for start, end in credentials(self.source):
            message = without(self.source[start:end].strip("\"'*&! "), message)
        force_setattr(self, "message", hide_keys(message))
        force_setattr(self, "hint", self.hint and hide_keys(self.hint))
        force_setattr(self, "source", hide_credentials(self.source))

    @property
    def headline(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message}"

    def __str__(self) -> str:
        lines = [self.headline]
        if self.source.strip() and self.column <= len(self.source) + 1:
            start = max(0, self.column - 80)
            lines.append(f"{self.line:>5} | {self.source[start : start + 160].expandtabs(1)}")
            lines.append(f"      | {' ' * _width(self.source[start : self.column - 1])}^")
        if self.hint:
            lines.append(f"      = {self.hint}")
        return "\n".join(lines)


class ProjectError(AgentsdError):
    """The files have errors. It carries all of them, with any warnings."""

    def __init__(self, diagnostics: Iterable[Diagnostic]) -> None:
        self.diagnostics = in_order(diagnostics)
        super().__init__("\n".join(map(str, self.diagnostics)))


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    return sorted(dict.fromkeys(diagnostics), key=lambda found: (found.file, found.line, found.column))


def at_offset(
    file: str,
    text: str,
    offset: int,
    message: str,
    hint: str | None = None,
    severity: Severity = "error",
    *,
    secret: bool = False,
    line: int | None = None,
) -> Diagnostic:
    """A diagnostic for a place in a file's text. With `secret`, the rest of that line is not shown."""
    start = text.rfind("\n", 0, offset) + 1
    source = text[start : start + _SHOWN_WIDTH].partition("\n")[0] if offset - start < _SHOWN_WIDTH else ""
    column = offset - start
    if secret:
        source = source[:column] + "*" * len(source[column:])
    return Diagnostic(
        severity=severity,
        message=message,
        file=file,
        line=line or text.count("\n", 0, start) + 1,
        column=column + 1,
        source=source,
        hint=hint,
    )


def without(value: str, message: str) -> str:
    """The message with the value starred out, unless that is too short to be a secret."""
    return re.sub(rf"(?<!\w){re.escape(value)}(?!\w)", "***", message) if len(value) > 3 else message


def _width(text: str) -> int:
    """The columns that the text takes in a terminal."""
    return sum(0 if combining(it) else 2 if east_asian_width(it) in "WF" else 1 for it in text)
