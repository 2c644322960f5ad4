"""Runs a program as closely confined as its grant says, or refuses."""

import asyncio
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import JsonObject
from agentsd.contracts.waiting import in_thread, to_the_end
from agentsd.manifests.files import is_private
from agentsd.manifests.grant import Sandbox
from agentsd.supplies import Supplies
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.sandbox import bubblewrap
from agentsd.tools.sandbox.clearing import empty
from agentsd.tools.sandbox.keeping import Kept, keep_changes, keep_copies
from agentsd.tools.sandbox.proxy import Way, proxy
from agentsd.tools.sandbox.rescue import rescue
from agentsd.tools.sandbox.stage import Loans, Stage
from agentsd.tools.sandbox.supervised import Job, Limits, Outcome, own_environment, own_program, supervise
from agentsd.tools.tool import CallContext

_PATH = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"
_BASE = {"LANG": "C.UTF-8", "PYTHONUTF8": "1", "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": "1"}
_OWN = Path("/run/program")
_MAX_READ_ONLY_MOUNTS = 200
"""These mounts only make a write fail at once. Without one, it is refused when the changes are kept."""
_MAX_PROBLEMS = 10


class Program(Struct, frozen=True):
    language: Literal["shell", "python"]
    source: str
    stdin: str
    seconds: float
    readable: Mapping[str, Path] = {}
    """Further folders to read. The program finds each at the path in the environment variable of that name."""


class Runner:
    def __init__(self, supplies: Supplies) -> None:
        self.limits = Limits()
        self._supplies = supplies
        self._loans = Loans()
        self._bubblewrap: tuple[str, ...] | None = None

    async def run(self, program: Program, context: CallContext) -> JsonObject:
        """Gives `{exit_code, stdout, stderr}`, however the program ends."""
        start = None if context.sandbox == "none" else await self._sandbox(program)
        with self._supplies.folder.scratch() as name:
            scratch = Path(name).resolve()
            stage = Stage(Workspace(context), scratch / "workspace", self._loans)
            try:
                async with proxy() if start and context.sandbox == "network" else nullcontext() as way:
                    job = await in_thread(self._prepare, program, context.sandbox, start, stage, way)
                    if (left := context.time_left()) <= 0:
                        raise Failure("the time ran out before the program could start", Fault.TIMEOUT)
                    job = replace(job, seconds=min(job.seconds, round(left, 2)))
                    if context.sandbox == "none":
                        return result_of(await supervise(job), [])
                    return await self._on_stage(job, stage, context)
            finally:
                await in_thread(self._clear, stage, scratch)

    async def _on_stage(self, job: Job, stage: Stage, context: CallContext) -> JsonObject:
        try:
            outcome = await supervise(job)
        except BaseException:
            await to_the_end(self._keep(keep_copies, stage, context))
            raise
        problems, note = await to_the_end(self._keep(keep_changes, stage, context))
        result = result_of(outcome, problems)
        result["stderr"] += note and f"[{note}]\n"
        return result

    async def _keep(self, keep: Callable[[Stage], Kept], stage: Stage, context: CallContext) -> tuple[list[str], str]:
        """Gives the problems and the rescue's note. That is logged too, since a call that is cut off has no result."""
        problems, stranded = await in_thread(keep, stage)
        note = await rescue(stage, stranded, self._supplies.folder, context) if stranded else ""
        if note:
            context.log("warning", note)
        return problems, note

    async def _sandbox(self, program: Program) -> tuple[str, ...] | None:
        """How to start bubblewrap, or None for Monty."""
        try:
            self._bubblewrap = self._bubblewrap or await asyncio.to_thread(bubblewrap.find)
        except bubblewrap.Unavailable as reason:
            if program.language == "python" and not program.readable:
                return None
            remedy = "set up bubblewrap, or add `sandbox: none` to the grant to run programs unconfined"
            raise Failure(f"there is no sandbox, since {reason}; {remedy}", Fault.DENIED) from None
        return self._bubblewrap

    def _prepare(
        self, program: Program, sandbox: Sandbox, start: tuple[str, ...] | None, stage: Stage, way: Way | None
    ) -> Job:
        scratch = stage.path.parent
        try:
            script = _lay_out(program, stage.workspace, scratch)
            if sandbox == "none":
                path = os.environ.get("PATH", _PATH)
                command, environment = _invocation(program, script, stage.workspace.root, scratch / "tmp", path)
            elif start:
                command, environment = self._in_bubblewrap(program, sandbox, start, stage, script, way)
            else:
                stage.fill(())
                arguments = script, stage.path, stage.workspace.root, self.limits.memory
                command = [*own_program("monty"), *map(str, arguments)]
                environment = own_environment() | {"PATH": f"{Path(sys.executable).parent}:{_PATH}"}
        except OSError as error:
            raise ToolError(f"the program's surroundings cannot be set up: {error}") from None
        folder = stage.workspace.root if sandbox == "none" else scratch
        stdin, inherited = str(scratch / "stdin"), (way.descriptor,) if way else ()
        return Job(
            command, str(folder), environment, stdin, str(scratch), program.seconds, self.limits, bool(start), inherited
        )

    def _in_bubblewrap(
        self, program: Program, sandbox: Sandbox, start: tuple[str, ...], stage: Stage, script: Path, way: Way | None
    ) -> tuple[list[str], dict[str, str]]:
        root, context, scratch = stage.workspace.root, stage.workspace.context, stage.path.parent
        python, network = bubblewrap.python_folders(), sandbox == "host-network"
        stage.fill(python)
        readable = {root / inner: stage.path / inner for inner in stage.read_only[:_MAX_READ_ONLY_MOUNTS]}
        readable |= {path: path for path in python if not path.is_symlink() or not path.is_relative_to(root)}
        view = bubblewrap.View(
            folder=root,
            writable={Path("/tmp"): scratch / "tmp", Path("/dev/shm"): scratch / "tmp", root: stage.path},
            readable=readable | {_OWN: script.parent},
            hidden=(self._supplies.root, Path(os.path.expanduser("~")), *context.territory.private),  # noqa: PTH111
            network=network,
            stand_ins=bubblewrap.make_stand_ins(scratch, network=network),
        )
        command, environment = _invocation(program, _OWN / script.name, root, Path("/tmp"), _PATH)
        if way:
            command, environment = way.around(command, environment)
        return bubblewrap.command(start, view, command), environment

    def _clear(self, stage: Stage, scratch: Path) -> None:
        try:
            empty(scratch)
        finally:
            stage.release()


def _lay_out(program: Program, workspace: Workspace, scratch: Path) -> Path:
    """Make the workspace and the program's own files, and give the path of its source."""
    workspace.resolve(".")
    with disk.folder(workspace.root, ".", create=True):
        pass
    script = scratch / "program" / ("main.py" if program.language == "python" else "main.sh")
    for folder in (script.parent, scratch / "tmp"):
        folder.mkdir()
    script.write_bytes(program.source.encode())
    (scratch / "stdin").write_bytes(program.stdin.encode())
    for name, folder in program.readable.items():
        shutil.copytree(
            folder, script.parent / name, symlinks=True, ignore=lambda _, names: list(filter(is_private, names))
        )
    return script


def _invocation(program: Program, script: Path, root: Path, home: Path, path: str) -> tuple[list[str], dict[str, str]]:
    environment = _BASE | {"PATH": f"{Path(sys.executable).parent}:{path}", "HOME": str(home), "TMPDIR": str(home)}
    environment |= {name: str(script.parent / name) for name in program.readable}
    if program.language == "python":
        return [sys.executable, str(script)], environment | {"PYTHONPATH": str(root)}
    return [shutil.which("bash", path=_PATH) or "/bin/sh", str(script)], environment


def result_of(outcome: Outcome, problems: list[str]) -> JsonObject:
    notes = [f"stopped: {outcome.stopped}"] if outcome.stopped else []
    notes += [f"not kept: {problem}" for problem in problems[:_MAX_PROBLEMS]]
    if len(problems) > _MAX_PROBLEMS:
        notes.append(f"not kept: {len(problems) - _MAX_PROBLEMS:,} more changes")
    stderr = outcome.stderr + "\n" * bool(notes and outcome.stderr[-1:].strip("\n"))
    return {
        "exit_code": outcome.exit_code or int(bool(problems)),
        "stdout": outcome.stdout,
        "stderr": stderr + "".join(f"[{note}]\n" for note in notes),
    }
