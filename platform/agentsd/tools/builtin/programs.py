"""`shell.run` and `code.execute`: programs, in a sandbox."""

import asyncio
from typing import Literal

from agentsd.contracts.durations import seconds
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

MAX_SECONDS = 3600
AT_ONCE = 16

_GRACE = 120.0
"""For ending a program that is out of time, and keeping its changes."""

_OPTIONS = {
    "stdin": field("string", "The text on its standard input.", default=""),
    "timeout": {
        "type": ["number", "string"],
        "description": "When to stop it: seconds, or a duration such as `5m`. At most an hour.",
        "default": 60,
    },
}
_RESULT = object_schema(
    {
        "exit_code": field("integer", "0 for success, 124 after a timeout, and 137 if another limit stopped it."),
        "stdout": field("string", "Its standard output. Of more than 1 MiB, the start and the end are kept."),
        "stderr": field("string", "Its standard error, then a note on each limit hit or change not kept."),
    }
)
_TERMS = (
    "It starts in the workspace, and only its changes there last. It has no network unless that is granted, and "
    "cannot see .git or .env. Whatever it starts ends with it."
)

SHELL = ToolSpec(
    name="shell.run",
    description=f"Run a shell command in a sandbox. {_TERMS}",
    effect="write",
    input=object_schema({"command": field("string", "The command or script, for bash.", minLength=1), **_OPTIONS}),
    output=_RESULT,
)
CODE = ToolSpec(
    name="code.execute",
    description=f"Run a Python program in a sandbox. Print what you want to see. {_TERMS}",
    effect="write",
    input=object_schema({"code": field("string", "The program's source.", minLength=1), **_OPTIONS}),
    output=_RESULT,
)
SPECS = (SHELL, CODE)


def time_limit(timeout: Json) -> float:
    try:
        if 0 < (length := seconds(timeout)) <= MAX_SECONDS:
            return length
    except ValueError as error:
        raise Failure(f"wrong `timeout`: {error}", Fault.INVALID) from None
    raise Failure(f"`timeout` must be more than 0 and at most {MAX_SECONDS} seconds", Fault.INVALID)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    seats = asyncio.Semaphore(AT_ONCE)

    def running(spec: ToolSpec, language: Literal["shell", "python"], source: str) -> Tool:
        async def call(arguments: JsonObject, context: CallContext) -> JsonObject:
            from agentsd.tools.sandbox.runner import Program, Runner

            program = Program(language, arguments[source], arguments["stdin"], time_limit(arguments["timeout"]))
            return await supplies.shared(Runner).run(program, context)

        return Tool(spec, call, turn=lambda: seats, grace=_GRACE)

    return running(SHELL, "shell", "command"), running(CODE, "python", "code")
