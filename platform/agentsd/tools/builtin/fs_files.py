"""Reads and changes the files of a workspace. Every function blocks, and takes a resolved path."""

import fcntl
import os
import stat
from functools import partial

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import JsonObject
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_listing import walk
from agentsd.tools.builtin.fs_paths import Workspace

_LIMIT = f"{disk.MAX_FILE // 2**20} MiB"


def read(workspace: Workspace, path: str, offset: int = 0, limit: int | None = None) -> str:
    return _text(workspace, path, offset, limit, "utf-8" if offset else "utf-8-sig")


def _text(workspace: Workspace, path: str, offset: int, limit: int | None, encoding: str) -> str:
    data = bytearray()
    line = 0
    with disk.reading(workspace.root, path) as file:
        whole = not offset and limit is None
        for piece in iter(partial(file.read if whole else file.readline, 2**20), b""):
            if line >= offset:
                data += piece
            if len(data) > disk.MAX_FILE:
                raise ToolError(f"{path} is larger than {_LIMIT}; read fewer lines, with `offset` and `limit`")
            line += piece.endswith(b"\n")
            if line - offset == limit:
                break
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        raise ToolError(f"{path} is not UTF-8 text") from None


def write(workspace: Workspace, path: str, content: str) -> JsonObject:
    data = _encoded(path, content)
    with disk.parent(workspace.root, path, create=True) as (holder, name):
        fcntl.flock(holder, fcntl.LOCK_EX)
        disk.replace(holder, name, data)
    return {"path": path, "size": len(data)}


def edit(workspace: Workspace, path: str, old: str, new: str) -> JsonObject:
    with disk.parent(workspace.root, path) as (holder, name):
        # A model's calls run at once, and two edits of one file must both land.
        fcntl.flock(holder, fcntl.LOCK_EX)
        if os.stat(name, dir_fd=holder, follow_symlinks=False).st_size > disk.MAX_FILE:
            raise ToolError(f"{path} is larger than {_LIMIT}, which is too large to edit")
        text = _text(workspace, path, 0, None, "utf-8")  # a BOM stays in the file
        start = text.find(old)
        if start < 0:
            raise ToolError(f"`old` does not occur in {path}; it must match exactly, white space included")
        if text.find(old, start + 1) >= 0:
            raise ToolError(f"`old` occurs more than once in {path}; include more of the text around it")
        data = _encoded(path, text.replace(old, new))
        disk.replace(holder, name, data)
    return {"path": path, "size": len(data)}


def _encoded(path: str, content: str) -> bytes:
    data = content.encode()
    if len(data) > disk.MAX_FILE:
        raise ToolError(f"{path} would be larger than {_LIMIT}")
    return data


def exists(workspace: Workspace, path: str) -> bool:
    return path == "." or disk.status(workspace.root, path) is not None


def delete(workspace: Workspace, path: str, recursive: bool) -> JsonObject:
    if path == ".":
        raise Failure("the workspace itself cannot be deleted", Fault.DENIED)
    found = disk.status(workspace.root, path)
    if found is None:
        return {"path": path, "deleted": False}

    inside = _deletable_contents(workspace, path) if recursive and stat.S_ISDIR(found.st_mode) else []
    # Only what was checked is removed: anything that has appeared since keeps its folder in place.
    for target, is_folder in reversed(inside):
        try:
            _remove(workspace, target, is_folder, sync=False)
        except OSError as error:
            raise Failure(f"{path} may be partly deleted: {target}: {error.strerror}") from None
    _remove(workspace, path, stat.S_ISDIR(found.st_mode), sync=True)
    return {"path": path, "deleted": True}


def _deletable_contents(workspace: Workspace, path: str) -> list[tuple[str, bool]]:
    """All that a folder holds, each folder before its contents. Nothing is deleted unless everything may be."""
    contents = []
    for inner, found in walk(workspace.root, path, lambda _: True):
        if workspace.hides(inner) or workspace.unchangeable(inner) or not workspace.context.permits_path(inner):
            raise Failure(f"{path} holds files that are protected or not granted; nothing was deleted", Fault.DENIED)
        contents.append((inner, stat.S_ISDIR(found.st_mode)))
    return contents


def _remove(workspace: Workspace, path: str, is_folder: bool, *, sync: bool) -> None:
    with disk.parent(workspace.root, path) as (holder, name):
        (os.rmdir if is_folder else os.unlink)(name, dir_fd=holder)
        if sync:
            os.fsync(holder)
