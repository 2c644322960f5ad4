"""The tools of an S3 bucket."""

import asyncio
import re
from importlib import import_module
from typing import TYPE_CHECKING

from agentsd.compiler.revision import Resource
from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import JsonObject
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools import artifacts
from agentsd.tools.builtin import fs_disk
from agentsd.tools.builtin.fs_paths import Workspace, naming
from agentsd.tools.sources import methods
from agentsd.tools.sources.opened import Opened
from agentsd.tools.tool import CallContext

if TYPE_CHECKING:
    from agentsd.tools.sources.s3_bucket import Bucket

_MAX_TEXT = 2**20
# Some servers, and proxies before them, read these as a way to another key.
_UNCLEAR = re.compile(r"(^|/)\.{0,2}(/|$)|[\\\x00-\x1f\x7f]")


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    assert toolset.s3
    methods.require("s3", "botocore")
    bucket = await asyncio.to_thread(import_module, "agentsd.tools.sources.s3_bucket")
    return methods.opened(toolset, _S3(bucket.Bucket(toolset.s3, supplies), supplies))


class _S3:
    def __init__(self, bucket: "Bucket", supplies: Supplies) -> None:
        self._bucket = bucket
        self._supplies = supplies
        self.aclose = bucket.aclose

    def resolve_get(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        _check(arguments["key"])
        return arguments

    def resolve_put(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        _check(arguments["key"])
        if ("content" in arguments) == ("file" in arguments):
            raise Failure("give either `content` or `file`", Fault.INVALID)
        return arguments | ({"file": artifacts.resolved(arguments["file"], context)} if "file" in arguments else {})

    def resolve_download(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        _check(arguments["key"])
        return arguments | {"path": Workspace(context).resolve(arguments["path"], changing=True)}

    def resolve_list(self, arguments: JsonObject, context: CallContext) -> JsonObject:
        if arguments["prefix"]:
            _check(arguments["prefix"].removesuffix("/"))
        return arguments

    async def put(
        self, context: CallContext, key: str, content: str = "", file: str = "", media_type: str = ""
    ) -> JsonObject:
        if file:
            [stored] = await artifacts.load(self._supplies.folder, context, file, artifacts.MAX_BYTES)
        else:
            stored = artifacts.File(key, content.encode())
        await self._bucket.put(context, key, stored.content, media_type or stored.media_type)
        return {"key": key, "bytes": len(stored.content)}

    async def get(self, context: CallContext, key: str, artifact: bool) -> JsonObject:
        content, media_type = await self._bucket.get(context, key, artifacts.MAX_BYTES if artifact else _MAX_TEXT)
        if artifact:
            return {"key": key} | await artifacts.keep(self._supplies.folder, context, artifacts.File(key, content))
        try:
            return {"key": key, "bytes": len(content), "media_type": media_type, "text": content.decode("utf-8-sig")}
        except UnicodeDecodeError:
            raise ToolError(f"{key} is not UTF-8 text; get it with `artifact: true`") from None

    async def download(self, context: CallContext, key: str, path: str) -> JsonObject:
        content, _ = await self._bucket.get(context, key, artifacts.MAX_BYTES)

        def save() -> None:
            with fs_disk.parent(Workspace(context).root, path, create=True) as (holder, name):
                fs_disk.replace(holder, name, content)

        with naming(path):
            await asyncio.to_thread(save)
        return {"key": key, "bytes": len(content), "path": path}

    async def list(self, context: CallContext, prefix: str, limit: int, cursor: str | None = None) -> JsonObject:
        """The prefix `a` also finds `ab/c`, so the grants are asked about each key."""
        objects, cursor = await self._bucket.list(context, prefix, limit, cursor)
        return {"objects": [it for it in objects if context.permits_path(it["key"])], "cursor": cursor}


def _check(key: str) -> None:
    if _UNCLEAR.search(key):
        raise Failure(f"{key!r} is not a plain key: it has an empty part, '.', '..' or a backslash", Fault.INVALID)
