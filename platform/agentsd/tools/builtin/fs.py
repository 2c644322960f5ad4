"""The fs.* tools: an agent's files, within its workspace."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import Effect, ToolSpec
from agentsd.contracts.values import Json, JsonObject
from agentsd.supplies import Supplies
from agentsd.tools.builtin import fs_files, fs_grep, fs_listing
from agentsd.tools.builtin.fs_paths import Workspace, naming
from agentsd.tools.tool import CallContext, Tool

_Action = Callable[[Workspace, JsonObject], Awaitable[Json]]


def _in_thread(function: Callable[..., Json]) -> _Action:
    return lambda workspace, arguments: asyncio.to_thread(function, workspace, **arguments)


async def _grep(workspace: Workspace, arguments: JsonObject) -> Json:
    files = await asyncio.to_thread(fs_grep.candidates, workspace, arguments["path"], arguments["glob"])
    return await fs_grep.search(workspace.root, files, arguments)


def _tool(verb: str, effect: Effect, action: _Action, description: str, takes: JsonObject, gives: JsonObject) -> Tool:
    def resolve(arguments: JsonObject, context: CallContext) -> JsonObject:
        workspace = Workspace(context)
        if verb in ("list", "glob", "exists"):  # they give names, and no content
            return {**arguments, "path": workspace.locate(arguments["path"])}
        # Deleting a link removes the link, never what it leads to.
        path = workspace.resolve(arguments["path"], changing=effect != "read", follow=verb != "delete")
        if verb == "edit":  # whether `old` occurs tells what the file holds
            workspace.resolve(path)
        return {**arguments, "path": path}

    async def call(arguments: JsonObject, context: CallContext) -> Json:
        with naming(arguments["path"]):
            return await action(Workspace(context), arguments)

    spec = ToolSpec(name=f"fs.{verb}", description=description, effect=effect, input=takes, output=gives)
    return Tool(spec, call, resolve)


_path = partial(field, "string", format="path", minLength=1, maxLength=4096)
_pattern = partial(field, "string", minLength=1, maxLength=1000)
_FILE = _path("The file, relative to the workspace.")
_FOLDER = _path("The folder, relative to the workspace.", default=".")
_ANY = _path("The file or folder, relative to the workspace.")
_WHERE = field("string", "The path, relative to the workspace.")
_WRITTEN = object_schema({"path": _WHERE, "size": field("integer", "The file's new size in bytes.")})
_ENTRY = object_schema(
    {
        "path": _WHERE,
        "type": field("string", "What the entry is.", enum=["file", "directory", "link", "other"]),
        "size": field("integer", "A file's size in bytes, and 0 for anything else."),
        "modified": field("string", "When it last changed, in UTC.", format="date-time"),
    }
)
_ENTRIES = field("array", "The entries, sorted by path.", items=_ENTRY)
_MATCH = object_schema(
    {
        "path": _WHERE,
        "line": field("integer", "The line's number, from 1."),
        "text": field("string", "The line. A long one is cut around the match, and … marks each cut."),
    }
)

TOOLS: tuple[Tool, ...] = (
    _tool(
        "read",
        "read",
        _in_thread(fs_files.read),
        "Read a UTF-8 text file in the workspace. For part of a long file, give `offset` and `limit`.",
        takes=object_schema(
            {
                "path": _FILE,
                "offset": field("integer", "How many lines to skip.", minimum=0),
                "limit": field("integer", "The most lines to read.", minimum=1),
            },
            optional=("offset", "limit"),
        ),
        gives=field("string", "The file's text."),
    ),
    _tool(
        "write",
        "idempotent",
        _in_thread(fs_files.write),
        "Create a text file in the workspace, or replace all of its content. Missing folders are created.",
        takes=object_schema({"path": _FILE, "content": field("string", "The whole text of the file.")}),
        gives=_WRITTEN,
    ),
    _tool(
        "edit",
        "write",
        _in_thread(fs_files.edit),
        "Replace one passage of a text file. Fails, changing nothing, unless `old` occurs exactly once.",
        takes=object_schema(
            {
                "path": _FILE,
                "old": field("string", "The exact text to replace, white space included.", minLength=1),
                "new": field("string", "The text to put in its place."),
            }
        ),
        gives=_WRITTEN,
    ),
    _tool(
        "list",
        "read",
        _in_thread(fs_listing.entries),
        "List the files and folders directly inside a folder of the workspace.",
        takes=object_schema({"path": _FOLDER}),
        gives=_ENTRIES,
    ),
    _tool(
        "glob",
        "read",
        _in_thread(fs_listing.entries),
        "Find files and folders in the workspace by a pattern of names, such as **/*.md.",
        takes=object_schema(
            {
                "pattern": _pattern("Relative to `path`. *, ? and [abc] match within a name; ** crosses folders."),
                "path": _FOLDER,
            }
        ),
        gives=_ENTRIES,
    ),
    _tool(
        "grep",
        "read",
        _grep,
        "Find the lines that match a regular expression, in a text file or in all those under a folder.",
        takes=object_schema(
            {
                "pattern": _pattern("A Python regular expression, matched against each line."),
                "path": {**_ANY, "default": "."},
                "glob": _pattern("Which files to search. Without a /, it matches names at any depth.", default="*"),
                "ignore_case": field("boolean", "Whether upper and lower case match alike.", default=False),
                "offset": field("integer", "How many matches to skip.", minimum=0, maximum=10**9, default=0),
                "limit": field("integer", "The most matches to give.", minimum=1, maximum=1000, default=100),
            }
        ),
        gives=object_schema(
            {
                "matches": field("array", "The matching lines, by path and line.", items=_MATCH),
                "more": field("boolean", "Whether more lines match. Raise `offset` to see them."),
                "skipped": field("integer", "How many files were passed over: not UTF-8, unreadable or too large."),
            }
        ),
    ),
    _tool(
        "exists",
        "read",
        _in_thread(fs_files.exists),
        "Tell whether a file or folder exists in the workspace.",
        takes=object_schema({"path": _ANY}),
        gives=field("boolean", "Whether anything is at the path."),
    ),
    _tool(
        "delete",
        "idempotent",
        _in_thread(fs_files.delete),
        "Delete a file, a link or a folder from the workspace. It is no error if nothing is there.",
        takes=object_schema(
            {
                "path": _ANY,
                "recursive": field("boolean", "Whether to delete a folder that is not empty.", default=False),
            }
        ),
        gives=object_schema({"path": _WHERE, "deleted": field("boolean", "False if nothing was there.")}),
    ),
)
SPECS = tuple(tool.spec for tool in TOOLS)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    return TOOLS
