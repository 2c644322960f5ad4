"""Which links a program may leave in a workspace."""

import errno
import os
import posixpath
from pathlib import Path

from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.sandbox import bubblewrap


def check_link(workspace: Workspace, inner: str, text: str) -> None:
    """Other programs follow links, and so does the path to another agent's workspace."""
    target = Path(posixpath.normpath((workspace.root / inner).parent / text))
    if target.is_relative_to(workspace.root):
        # After a name, `..` would lead elsewhere once that name became a link.
        direct = Path(text) == Path(posixpath.normpath(text))
        safe = direct and (workspace.reaches(str(target)) or _is_system_file(target))
    else:
        safe = text == str(target) and _is_system_file(target)
    if not safe or workspace.context.territory.on_the_way(str(workspace.root / inner)):
        raise PermissionError(errno.EACCES, "a link must lead straight to an unprotected part of the workspace")


def _is_system_file(path: Path) -> bool:
    real, system = Path(os.path.realpath(path)), (*bubblewrap.system_folders(), *bubblewrap.python_folders())
    return real.is_file() and os.access(real, os.X_OK) and any(map(real.is_relative_to, system))
