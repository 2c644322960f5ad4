"""Saves what could not be kept, where it may be the only copy of what a program has overwritten."""

import stat
import tarfile
from collections.abc import Collection
from io import BytesIO

from agentsd.contracts.errors import ToolError
from agentsd.contracts.waiting import in_thread
from agentsd.store.folder import StateFolder
from agentsd.tools import artifacts
from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.sandbox.stage import Stage
from agentsd.tools.tool import CallContext


async def rescue(stage: Stage, paths: Collection[str], folder: StateFolder, context: CallContext) -> str:
    """Gives a note on what became of them, which is empty if the paths hold no file."""
    try:
        if not (archive := await in_thread(_pack, stage, paths)):
            return ""
        kept = await artifacts.keep(folder, context, artifacts.File("not-kept.tar", archive))
    except (ToolError, OSError) as error:
        return f"files were overwritten, and those that were not kept could not be saved: {error}"
    return f"files were overwritten, so those that were not kept are saved in {kept['artifact']}"


def _pack(stage: Stage, paths: Collection[str]) -> bytes:
    def is_stranded(inner: str) -> bool:
        return inner in paths or inner.rpartition("/")[0] in folders

    folders: set[str] = set()
    packed = BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for inner, found in walk(stage.path, ".", lambda _: True):
            if stat.S_ISDIR(found.st_mode) and is_stranded(inner):
                folders.add(inner)
            elif stat.S_ISREG(found.st_mode) and is_stranded(inner):
                if packed.tell() + found.st_size > artifacts.MAX_BYTES:
                    raise ToolError(f"they are larger than {artifacts.MAX_BYTES >> 20} MiB")
                archive.add(stage.path / inner, inner)
        has_files = packed.tell() > 0
    return packed.getvalue() if has_files else b""
