"""`guide.read` and `guide.run`: the resources of Agent Skills, as the run's revision has them."""

import asyncio
import posixpath
import shlex
import sys
from pathlib import Path

from agentsd.compiler.guide_rules import READ, RUN, has_skill
from agentsd.contracts.errors import Failure, Fault, ToolError, unknown
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.contracts.waiting import in_thread
from agentsd.store.documents import ReadContents
from agentsd.supplies import Supplies
from agentsd.tools.builtin import programs
from agentsd.tools.tool import CallContext, Tool

_INTERPRETERS = {".py": sys.executable, ".sh": "bash", ".js": "node", ".mjs": "node", ".cjs": "node"}
_SKILL = field("string", "The skill's name.")

_READ = ToolSpec(
    name=READ,
    description="Read a text file that comes with one of your skills, or list a folder of them.",
    effect="read",
    input=object_schema(
        {
            "skill": _SKILL,
            "path": field("string", "The file or folder, relative to the skill's folder."),
            "offset": field("integer", "The number of lines to skip.", default=0, minimum=0),
            "limit": {"type": ["integer", "null"], "description": "The most lines.", "default": None, "minimum": 1},
        }
    ),
    output={"type": "string"},
)
_RUN = ToolSpec(
    name=RUN,
    description="Run a script that comes with one of your skills, in a sandbox. It starts in the workspace, and finds "
    "the skill's files in $SKILL_DIR. It has no network unless that is granted.",
    effect="write",
    input=object_schema(
        {
            "skill": _SKILL,
            "path": field("string", "The script, relative to the skill's folder.", format="path"),
            "args": field("array", "Its arguments. No shell reads them.", items={"type": "string"}, default=[]),
            **{name: programs.SHELL.input["properties"][name] for name in ("stdin", "timeout")},
        }
    ),
    output=programs.SHELL.output,
)
SPECS = (_READ, _RUN)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    async def resources(skill: str, context: CallContext) -> dict[str, str]:
        """A rule for these tools may name any skill, so it is checked here that the agent has this one."""
        live = await supplies.live()
        policies = [context.revision.policy(context.agent)]
        policies += [live.revision.policy(live.name(context.identity))] if live else []
        lent = context.lent is None or f"skill.{skill}" in context.lent
        if not (skill in context.revision.skills and lent and all(has_skill(policy, skill) for policy in policies)):
            raise Failure(f"the agent '{context.agent}' does not have the skill '{skill:.100}'", Fault.DENIED)
        return context.revision.skills.resources[skill].sources

    async def contents(digests: dict[str, str]) -> dict[str, bytes]:
        found = await supplies.store.ask(ReadContents(list(digests.values())))
        if missing := next((path for path, digest in digests.items() if digest not in found), None):
            raise ToolError(f"the store does not hold the resource {missing}")
        return {path: found[digest] for path, digest in digests.items()}

    async def read(arguments: JsonObject, context: CallContext) -> str:
        digests, path = await resources(arguments["skill"], context), arguments["path"]
        if path in digests:
            content = (await contents({path: digests[path]}))[path]
        elif inside := [it for it in digests if path == "." or it.startswith(f"{path}/")]:
            content = "\n".join(inside).encode()
        else:
            raise ToolError(unknown("resource", path, digests))
        return await asyncio.to_thread(_lines, path, content, arguments["offset"], arguments["limit"])

    async def run(arguments: JsonObject, context: CallContext) -> JsonObject:
        from agentsd.tools.sandbox.runner import Program, Runner

        digests, path = await resources(arguments["skill"], context), arguments["path"]
        if path not in digests:
            raise ToolError(unknown("script", path, digests))
        seconds, files = programs.time_limit(arguments["timeout"]), await contents(digests)
        source = _command(path, files[path], arguments["args"])
        with supplies.folder.scratch() as folder:
            await in_thread(_lay_out, files, Path(folder))
            program = Program("shell", source, arguments["stdin"], seconds, readable={"SKILL_DIR": Path(folder)})
            return await supplies.shared(Runner).run(program, context)

    return Tool(_READ, read, _resolve), Tool(_RUN, run, _resolve)


def _resolve(arguments: JsonObject, context: CallContext) -> JsonObject:
    return arguments | {
        "skill": arguments["skill"].removeprefix("skill."),
        "path": posixpath.normpath(arguments["path"]),
    }


def _lines(path: str, content: bytes, offset: int, limit: int | None) -> str:
    try:
        lines = content.decode("utf-8-sig").replace("\r\n", "\n").splitlines(keepends=True)
    except UnicodeDecodeError:
        raise ToolError(f"{path} is not UTF-8 text; a script of the skill finds it in $SKILL_DIR") from None
    return "".join(lines[offset:][:limit])


def _command(path: str, script: bytes, arguments: list[str]) -> str:
    interpreter = _INTERPRETERS.get(posixpath.splitext(path)[1].lower())
    if interpreter is None and not script.startswith(b"#!"):
        raise ToolError(f"{path} is not a script: it has no #! line, and ends in none of {', '.join(_INTERPRETERS)}")
    if any("\0" in argument for argument in arguments):
        raise ToolError("an argument cannot hold a NUL character")
    start = f'{shlex.quote(interpreter) if interpreter else ""} "$SKILL_DIR"/{shlex.quote(path)}'
    return f'export PYTHONPATH="$SKILL_DIR"\nexec {start} {shlex.join(arguments)}\n'


def _lay_out(files: dict[str, bytes], folder: Path) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
        (folder / path).chmod(0o755 if content.startswith(b"#!") else 0o644)
