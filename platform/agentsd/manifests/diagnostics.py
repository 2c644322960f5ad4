"""Problems found in a project's files, each tied to the place that must change."""

import re
from collections.abc import Iterable
from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts.errors import AgentsdError

Severity: TypeAlias = Literal["error", "warning"]

_SECRET_FIELD = re.compile(
    r"""(?i:secrets?|_key|apikey|token|password|authorization)["']?\s*[:=]\s*(?![A-Z_]+(?:[\s,}]|$))([^,}]+)"""
)
_KEY_LIKE = re.compile(r"(?=[\w-]{20})(?=[\w-]{0,200}?[A-Za-z0-9]{12})(?=[\w-]{0,200}?[\dA-Z])([\w-]+)", re.ASCII)
_SHOWN_WIDTH = 2000


class Diagnostic(Struct, frozen=True, kw_only=True):
    """Lines and columns count from 1."""

    severity: Severity = "error"
    message: str
    file: str
    line: int = 1
    column: int = 1
    source: str = ""
    hint: str | None = None

    @property
    def headline(self) -> str:
        return f"{self.file}:{self.line}:{self.column}: {self.severity}: {self.message}"

    def __str__(self) -> str:
        lines = [self.headline]
        if self.source.strip():
            start = max(0, self.column - 80)
            lines.append(f"{self.line:>5} | {self.source[start : start + 160].expandtabs(1)}")
            lines.append(f"      | {' ' * (self.column - 1 - start)}^")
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
) -> Diagnostic:
    """A diagnostic for a place in a file's text. With `secret`, the rest of that line is not shown."""
    start = text.rfind("\n", 0, offset) + 1
    source = text[start : start + _SHOWN_WIDTH].partition("\n")[0]
    column = offset - start
    if secret:
        source = source[:column] + "*" * len(source[column:])
    return Diagnostic(
        severity=severity,
        message=message,
        file=file,
        line=text.count("\n", 0, start) + 1,
        column=column + 1,
        source=hide_keys(_star(_SECRET_FIELD, source)),
        hint=hint,
    )


def hide_keys(text: str) -> str:
    """The text without anything that looks like a pasted API key. Its length is kept, so carets still line up."""
    return _star(_KEY_LIKE, text)


def _star(pattern: re.Pattern[str], text: str) -> str:
    def hide(match: re.Match[str]) -> str:
        hidden = match[1]
        return match[0].removesuffix(hidden) + (hidden if re.fullmatch("[A-Z_]+", hidden) else "*" * len(hidden))

    return pattern.sub(hide, text)
