"""Runs one of our modules as a program, for work that may hang or crash on what it is given."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple


class Ended(NamedTuple):
    status: int
    """The negative of a signal's number, if one ended it."""
    output: bytes
    complaint: str
    """The last line of its standard error."""


async def run_module(module: str, *arguments: str, stdin: bytes, env: Mapping[str, str] | None = None) -> Ended:
    """Cancelling this kills it. The module sets its own limit on time, which holds even if this process dies."""
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", module, *arguments, env=env, stdin=PIPE, stdout=PIPE, stderr=PIPE
    )
    try:
        output, errors = await process.communicate(stdin)
        return Ended(await process.wait(), output, errors.decode(errors="replace").strip().rpartition("\n")[2])
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
