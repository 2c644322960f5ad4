"""Starts the supervisor on a job, and sees it end."""

import asyncio
import json
import os
import sys
from asyncio.subprocess import PIPE
from pathlib import Path

import msgspec
from msgspec import Struct

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.waiting import to_the_end


class Limits(Struct, frozen=True):
    """Sizes are in bytes."""

    memory: int = 2 * 2**30
    processes: int = 256
    file: int = 2**30
    output: int = 2**20
    """How much of each stream is kept."""
    printed: int = 64 * 2**20
    """How much may be printed before the program is stopped."""


class Job(Struct, frozen=True):
    command: list[str]
    folder: str
    environment: dict[str, str]
    stdin: str
    scratch: str
    seconds: float
    limits: Limits
    confined: bool
    descriptors: tuple[int, ...] = ()
    """Those of this process that the command inherits."""


class Outcome(Struct, frozen=True):
    exit_code: int
    stdout: str
    stderr: str
    stopped: str | None
    """Why the supervisor ended it."""


def own_program(name: str) -> list[str]:
    """The command for a module of this package. Skipping `site` makes it start sooner."""
    return [sys.executable, "-P", "-S", "-u", "-X", "utf8", str(Path(__file__).with_name(f"{name}.py"))]


def own_environment() -> dict[str, str]:
    return {"PYTHONPATH": os.pathsep.join(path for path in sys.path if Path(path).is_absolute())}


async def supervise(job: Job) -> Outcome:
    process = await asyncio.create_subprocess_exec(
        *own_program("supervisor"),
        env=own_environment(),
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
        start_new_session=True,
        pass_fds=job.descriptors,
    )
    assert process.stdin and process.stdout and process.stderr
    answers = asyncio.gather(process.stdout.read(), process.stderr.read(), process.wait())
    try:
        process.stdin.write(json.dumps(msgspec.to_builtins(job)).encode() + b"\n")
        await asyncio.wait([answers])
    finally:
        process.stdin.close()
        answer, complaint, status = await to_the_end(answers)
    if status:
        reason = complaint.decode(errors="replace").strip().rpartition("\n")[2] or "it was killed"
        raise Failure(f"the program's supervisor failed: {reason}", Fault.UNKNOWN)
    return msgspec.json.decode(answer, type=Outcome)
