"""`platform.lock`: the schemas of Python, MCP and remote tools, so that checking a project runs and asks nothing."""

import msgspec
from msgspec import Struct

from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import encode
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.files import LOCK_FILE, ProjectFiles

_FORMAT_VERSION = 1


class LockedToolset(Struct, frozen=True):
    digest: str
    """The hash of the source that these tools were read from."""
    tools: list[ToolSpec]


class Lock(Struct, frozen=True, kw_only=True):
    format_version: int = _FORMAT_VERSION
    toolsets: dict[str, LockedToolset] = {}

    def text(self) -> str:
        return msgspec.json.format(encode(self), indent=2) + "\n"


def read_lock(files: ProjectFiles) -> Lock:
    """The lock. A damaged one, as after a merge conflict, counts as missing: it is generated, and only stale."""
    try:
        lock = msgspec.json.decode(files.read(LOCK_FILE) or "{}", type=Lock)
    except msgspec.DecodeError:
        return Lock()
    if lock.format_version > _FORMAT_VERSION:
        raise ProjectError([Diagnostic(file=LOCK_FILE, message="a newer agentsd wrote this file", hint="upgrade")])
    return lock
