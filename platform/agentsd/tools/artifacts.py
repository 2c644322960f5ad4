"""The files that tools make, kept with their run, and the files that tools take: those, or the workspace's."""

import asyncio
import hashlib
import mimetypes
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.files import ARTIFACT_PREFIX
from agentsd.contracts.values import JsonObject
from agentsd.store.folder import StateFolder
from agentsd.tools.builtin import fs_disk
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.tool import CallContext

MAX_BYTES = 100 * 2**20

_MARK = re.compile(r"-[0-9a-f]{12}(?=(\.\w+)?$)")
_NAMED = re.compile(ARTIFACT_PREFIX + r"([\w-]{1,48}-[0-9a-f]{12}(?:\.[\w-]{1,8})?)")
_OFFICE = "application/vnd.openxmlformats-officedocument"
_MEDIA_TYPES = {
    ".docx": f"{_OFFICE}.wordprocessingml.document",
    ".flac": "audio/flac",
    ".m4a": "audio/mp4",
    ".md": "text/markdown",
    ".ogg": "audio/ogg",
    ".pptx": f"{_OFFICE}.presentationml.presentation",
    ".wav": "audio/wav",
    ".webp": "image/webp",
    ".xlsx": f"{_OFFICE}.spreadsheetml.sheet",
}
"""Those that Python 3.11 knows only where the system lists them."""


class File(NamedTuple):
    name: str
    content: bytes

    @property
    def media_type(self) -> str:
        return media_type(self.name)


def media_type(name: str) -> str:
    suffix = PurePosixPath(name).suffix.lower()
    return _MEDIA_TYPES.get(suffix) or mimetypes.types_map.get(suffix, "application/octet-stream")


async def keep(folder: StateFolder, context: CallContext, file: File) -> JsonObject:
    """Keep a file as an artifact of the run, and describe it as `contracts.files.ARTIFACT` does.

    It is on disk before this returns. Its name gains a hash of its content, so it never replaces another.
    """
    if len(file.content) > MAX_BYTES:
        raise ToolError(f"{file.name} cannot be kept: it is larger than {MAX_BYTES >> 20} MiB")
    try:
        name = await asyncio.to_thread(_write, folder.artifacts, context.root, file)
    except OSError as error:
        raise ToolError(f"{file.name} cannot be kept: {error.strerror}") from None
    kept = _described(name, len(file.content))
    context.record(events.ARTIFACT_KEPT, kept)
    return kept


async def adopt(folder: StateFolder, result: str, maker: str | None, root: str) -> list[JsonObject] | None:
    """Copy to a run the artifacts that another's cached result names, and describe them. None if one is gone."""
    if not (names := named_in(result)):
        return []
    try:
        return [await asyncio.to_thread(_copy, folder.artifacts, maker, root, it) for it in names] if maker else None
    except OSError:
        return None


def named_in(result: str) -> list[str]:
    return sorted(set(_NAMED.findall(result)))


def resolved(given: str | list[str], context: CallContext) -> str | list[str]:
    """A file argument as grants should see it. For a tool's `resolve`."""
    if isinstance(given, list):
        return [str(resolved(one, context)) for one in given]
    path = given if given.startswith(ARTIFACT_PREFIX) else Workspace(context).resolve(given)
    # A path such as ./artifact:../x comes to look like an artifact once it is resolved.
    if path.startswith(ARTIFACT_PREFIX) and "/" in path:
        raise Failure(f"{given} is not an artifact; give the `artifact` of an earlier result", Fault.INVALID)
    return path


async def load(folder: StateFolder, context: CallContext, given: str | Sequence[str], most: int) -> list[File]:
    """The files that a `resolved` argument names. Together they may hold `most` bytes."""
    files, room = [], most
    for one in [given] if isinstance(given, str) else given:
        name = one.removeprefix(ARTIFACT_PREFIX)
        is_artifact = name != one
        root = folder.artifacts / context.root if is_artifact else Workspace(context).root
        try:
            content = await asyncio.to_thread(_read, root, name, room + 1)
        except (OSError, ValueError) as error:
            reason = "this run has no such artifact" if is_artifact else getattr(error, "strerror", error)
            raise ToolError(f"{one}: {reason}") from None
        if (room := room - len(content)) < 0:
            raise ToolError(f"{one} is too large: the call's files may hold {most >> 20} MiB in all")
        files.append(File(_MARK.sub("", name) if is_artifact else PurePosixPath(name).name, content))
    return files


def _described(name: str, size: int) -> JsonObject:
    return {"artifact": ARTIFACT_PREFIX + name, "name": name, "media_type": media_type(name), "bytes": size}


def _copy(artifacts: Path, maker: str, root: str, name: str) -> JsonObject:
    content = _read(artifacts / maker, name, MAX_BYTES)
    with fs_disk.folder(artifacts, root, create=True) as holder:
        fs_disk.replace(holder, name, content)
    return _described(name, len(content))


def _write(artifacts: Path, root: str, file: File) -> str:
    path = PurePosixPath(file.name)
    stem, suffix = (re.sub(r"[^\w-]+", "_", part) for part in (path.stem, path.suffix[1:]))
    name = f"{stem[:48] or 'file'}-{hashlib.sha256(file.content).hexdigest()[:12]}{suffix and '.'}{suffix[:8]}"
    with fs_disk.folder(artifacts, root, create=True) as holder:
        fs_disk.replace(holder, name, file.content)
    return name


def _read(root: Path, path: str, most: int) -> bytes:
    with fs_disk.reading(root, path) as file:
        return file.read(most)
