"""`documents.read`: the text of a PDF or Office file in the workspace."""

import asyncio
import hashlib
import os

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.memory.documents import CONVERTED, MAX_BYTES, to_markdown
from agentsd.supplies import Supplies
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_paths import Workspace, naming
from agentsd.tools.tool import CallContext, Tool

_REMEMBERED = 4

READ = ToolSpec(
    name="documents.read",
    description=f"Read a document in the workspace ({', '.join(CONVERTED)}) as Markdown, a part at a time.",
    effect="read",
    input=object_schema(
        {
            "path": field("string", "The file, relative to the workspace.", format="path", minLength=1, maxLength=4096),
            "offset": field("integer", "How many characters to skip: the last part's `next`.", minimum=0, default=0),
            "limit": field("integer", "The most characters to give.", minimum=1, maximum=1_000_000, default=20_000),
        }
    ),
    output=object_schema(
        {
            "text": field("string", "This part of the document."),
            "next": {"type": ["integer", "null"], "description": "The `offset` of the next part, or null at the end."},
            "length": field("integer", "How many characters the whole document has."),
        }
    ),
)
SPECS = (READ,)


def _resolve(arguments: JsonObject, context: CallContext) -> JsonObject:
    return {**arguments, "path": Workspace(context).resolve(arguments["path"])}


def _load(workspace: Workspace, path: str) -> tuple[bytes, bytes]:
    """The content, and a digest of all that its conversion depends on."""
    with naming(path), disk.reading(workspace.root, path) as file:
        content = file.read(MAX_BYTES + 1)
    return content, hashlib.sha256(content).digest() + os.fsencode(path)


def _part(text: str, start: int, limit: int) -> JsonObject:
    end = start + limit
    if end < len(text):
        end = text.rfind("\n", start + limit // 2, end) + 1 or end
    return {"text": text[start:end], "next": end if end < len(text) else None, "length": len(text)}


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    converters = asyncio.Semaphore(os.cpu_count() or 1)
    recent: dict[bytes, str] = {}  # so that paging through a document converts it once

    async def read(arguments: JsonObject, context: CallContext) -> JsonObject:
        async with converters:
            content, digest = await asyncio.to_thread(_load, Workspace(context), arguments["path"])
            text = recent[digest] = recent.pop(digest, "") or await to_markdown(arguments["path"], content)
        if len(recent) > _REMEMBERED:
            del recent[next(iter(recent))]
        return _part(text, int(arguments["offset"]), int(arguments["limit"]))

    return (Tool(READ, read, _resolve),)
