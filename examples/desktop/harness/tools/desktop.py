"""Searches the folders and opens the applications that desktop.toml lists, and no others."""

import os
import subprocess
import time
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field

from agentsd import ToolContext, ToolError, tool

SEARCH_SECONDS = 20
SESSION_VARIABLES = ("PATH", "HOME", "LANG", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_", "DBUS_")


class Found(BaseModel):
    paths: list[str]
    complete: bool


@tool(effect="read")
def search(
    words: Annotated[str, Field(pattern=r"\S", max_length=200)],
    context: ToolContext,
    limit: Annotated[int, Field(ge=1, le=200)] = 20,
) -> Found:
    """Find files by name in the shared folders. `complete` is false if there may be more.

    Args:
        words: Each must be in the file's name, in any case.
        limit: The most paths to give.
    """
    wanted, paths, until = words.casefold().split(), [], time.monotonic() + SEARCH_SECONDS
    unread: list[OSError] = []
    for folder in _settings(context).get("folders", []):
        for path in _files(Path(folder).expanduser(), unread):
            if len(paths) == limit or time.monotonic() > until:
                return Found(paths=paths, complete=False)
            if all(word in path.name.casefold() for word in wanted):
                paths.append(str(path))
    return Found(paths=paths, complete=not unread)


@tool(effect="read")
def applications(context: ToolContext) -> list[str]:
    """The names of the applications that may be opened."""
    return sorted(_settings(context).get("applications", {}))


@tool
def open_application(name: str, context: ToolContext) -> str:
    """Open an application.

    Args:
        name: One of the names that `applications` gives.
    """
    commands = _settings(context).get("applications", {})
    if name not in commands:
        raise ToolError(f"'{name}' may not be opened; choose from: {', '.join(sorted(commands))}")
    command = [os.path.expanduser(part) for part in commands[name]]  # noqa: PTH111 (not every part is a path)
    # The harness's own environment holds its token.
    env = {key: value for key, value in os.environ.items() if key.startswith(SESSION_VARIABLES)}
    nothing = subprocess.DEVNULL
    try:
        subprocess.Popen(command, env=env, stdin=nothing, stdout=nothing, stderr=nothing, start_new_session=True)
    except OSError as error:
        raise ToolError(f"{command[0]}: {error.strerror}") from None
    return f"opened {name}"


def _settings(context: ToolContext) -> dict[str, Any]:
    return tomllib.loads((context.workspace / "desktop.toml").read_text(encoding="utf-8-sig"))


def _files(folder: Path, unread: list[OSError]) -> Iterator[Path]:
    """Hidden files and folders are left out, and no link is followed. A folder that cannot be read joins `unread`."""
    for parent, folders, files in os.walk(folder, onerror=unread.append):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        yield from (Path(parent, name) for name in sorted(files) if not name.startswith("."))
