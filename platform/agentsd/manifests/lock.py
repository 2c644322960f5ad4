"""`platform.lock`: the schemas of Python, MCP and remote tools, and the pins of packs.

With it, checking a project runs and asks nothing.
"""

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts.schemas import Schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import encode
from agentsd.manifests.diagnostics import Diagnostic, ProjectError
from agentsd.manifests.files import LOCK_FILE, ProjectFiles

_FORMAT_VERSION = 1


class LockedToolset(Struct, frozen=True):
    digest: str
    """The hash of the source that these tools were read from."""
    tools: list[ToolSpec]

    @property
    def is_sound(self) -> bool:
        try:
            for tool in self.tools:
                for schema in (tool.input, tool.output or {}):
                    Schema(schema)
        except ValueError:
            return False
        return True


class Pin(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The one version of a pack that the project uses."""

    version: str
    digest: str
    """The SHA-256 of its inventory, which holds that of each file."""
    key: str
    source: str
    ref: str | None = None
    path: str | None = None
    accepted: dict[str, str] = {}
    """By manifest, a hash of what it asked for when a person accepted it."""


class _Versioned(Struct, frozen=True, kw_only=True):
    """All that the lock of a later version is sure to have."""

    format_version: int = _FORMAT_VERSION


class Lock(_Versioned, frozen=True, kw_only=True):
    toolsets: dict[str, LockedToolset] = {}
    packs: dict[str, Pin] = {}

    def text(self) -> str:
        parts = {name: part for name, part in msgspec.structs.asdict(self).items() if part or name != "packs"}
        return msgspec.json.format(encode(parts), indent=2) + "\n"


def read_lock(files: ProjectFiles) -> Lock:
    """The lock. A damaged one, as after a merge conflict, counts as missing: tools are stale, and packs unpinned."""
    text = files.read(LOCK_FILE) or "{}"
    try:
        if msgspec.json.decode(text, type=_Versioned).format_version > _FORMAT_VERSION:
            raise ProjectError([Diagnostic(file=LOCK_FILE, message="a newer agentsd wrote this file", hint="upgrade")])
        lock = msgspec.json.decode(text, type=Lock)
    except (msgspec.DecodeError, RecursionError):
        return Lock()
    return replace(lock, toolsets={name: it for name, it in lock.toolsets.items() if it.is_sound})
