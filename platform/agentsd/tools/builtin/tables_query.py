"""Hands copies of the files to a process that runs the query.

DuckDB's limit on memory does not cover all that a query can allocate, and not all of its work can be interrupted.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import JsonObject, decode, encode
from agentsd.contracts.waiting import in_thread
from agentsd.supplies import Supplies
from agentsd.tools.builtin import fs_disk as disk
from agentsd.tools.builtin.fs_paths import Workspace, naming
from agentsd.tools.sandbox.supervised import Job, Limits, own_environment, supervise

MAX_SECONDS = 60.0
MAX_INPUT = 2**30
MAX_RESULT = 4 * 2**20

_LIMITS = Limits(file=4 * 2**30, output=2 * MAX_RESULT)
_COMMAND = (sys.executable, "-P", "-m", "agentsd.store.file_query")


class Queries:
    def __init__(self, supplies: Supplies) -> None:
        self._folder = supplies.folder
        self._seats = asyncio.Semaphore(os.cpu_count() or 1)

    async def run(self, workspace: Workspace, arguments: JsonObject) -> JsonObject:
        async with self._seats:
            scratch = self._folder.scratch()
            try:
                outcome = await supervise(await in_thread(_prepare, workspace, arguments, Path(scratch.name)))
            finally:
                await in_thread(scratch.cleanup)
        if outcome.stopped:
            raise Failure(f"the query was stopped, since {outcome.stopped}; narrow it", Fault.INVALID)
        if outcome.exit_code:
            raise Failure(outcome.stderr.strip()[:2000] or "the query crashed; narrow it", Fault.INVALID)
        result: JsonObject = await asyncio.to_thread(decode, outcome.stdout)  # apart from the engine's passes over it
        return result


def _prepare(workspace: Workspace, arguments: JsonObject, scratch: Path) -> Job:
    size = 0
    for number, path in enumerate(arguments["files"]):
        with naming(path), disk.reading(workspace.root, path) as file, (scratch / str(number)).open("wb") as copy:
            size += os.fstat(file.fileno()).st_size
            if size > MAX_INPUT:
                raise Failure(f"the files are larger than {MAX_INPUT >> 30} GiB together", Fault.INVALID)
            shutil.copyfileobj(file, copy)
    request = scratch / "request"
    request.write_bytes(encode({**arguments, "bytes": MAX_RESULT}).encode())
    environment = own_environment() | {"PYTHONUTF8": "1", "OPENBLAS_NUM_THREADS": "1"}
    return Job(list(_COMMAND), str(scratch), environment, str(request), str(scratch), MAX_SECONDS, _LIMITS, False)
