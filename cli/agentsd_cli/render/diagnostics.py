"""Problems in the files, for a person or for GitHub."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from agentsd.manifests.diagnostics import Diagnostic
from agentsd_cli.session import Session
from agentsd_cli.terminal import counted


def show_diagnostics(session: Session, diagnostics: Sequence[Diagnostic]) -> None:
    err = session.terminal.err
    for found in diagnostics:
        headline, *rest = str(found).split("\n")
        err.lines([(headline, "red" if found.severity == "error" else "yellow"), *((line, None) for line in rest)])
    if errors := sum(found.severity == "error" for found in diagnostics):
        err.line(counted(errors, "error"), "bold")
    if session.format == "github":
        session.terminal.out.lines((_annotation(found, session.root), None) for found in diagnostics)
    elif session.format == "markdown" and errors:
        session.terminal.out.data(f"### The manifests have errors\n\n{fenced(chr(10).join(map(str, diagnostics)))}")


def _annotation(found: Diagnostic, root: Path) -> str:
    """A workflow command. GitHub wants the path from the top of the repository."""
    root = root.resolve()
    top = next((folder for folder in (root, *root.parents) if (folder / ".git").exists()), root)
    file = _escaped(os.path.relpath(root / found.file, top)).replace(":", "%3A").replace(",", "%2C")
    message = _escaped(found.message + (f"\n{found.hint}" if found.hint else ""))
    return f"::{found.severity} file={file},line={found.line},col={found.column}::{message}"


def _escaped(text: str) -> str:
    return text.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")


def fenced(text: str, language: str = "") -> str:
    """A Markdown code block that the text cannot break out of."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}{language}\n{text}\n{fence}"
