"""Turns PDF and Office files into Markdown.

A file may be built to hang or exhaust its parser, so each is converted in a process of its own, with limits.
"""

import asyncio
import os
import signal
import sys
from contextlib import suppress
from pathlib import PurePosixPath

from agentsd.contracts.errors import Failure, Fault

CONVERTED = (".pdf", ".docx", ".pptx", ".xlsx")
MAX_BYTES = 100 * 2**20
MAX_SECONDS = 120

_CONVERTER = "agentsd.memory.document_formats"
_INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "HOME")


async def to_markdown(name: str, content: bytes) -> str:
    """The text of a file whose name ends in one of `CONVERTED`. A `Failure` names the file and the cause."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in CONVERTED:
        raise _unreadable(name, f"only {', '.join(CONVERTED)} files are converted")
    if len(content) > MAX_BYTES:
        raise _unreadable(name, f"it is too large, over {MAX_BYTES >> 20} MiB")

    status, text, complaint = await _convert(suffix, content)
    if status == -signal.SIGALRM:
        raise _unreadable(name, f"it is too large or too complex to convert in {MAX_SECONDS} seconds")
    if status < 0:
        raise _unreadable(name, "it is damaged or too large, and its converter crashed")
    if status:
        raise _unreadable(name, complaint.decode(errors="replace").strip().rpartition("\n")[2])
    return text.decode()


def _unreadable(name: str, cause: str) -> Failure:
    return Failure(f"{name} cannot be read: {cause}", Fault.INVALID)


async def _convert(suffix: str, content: bytes) -> tuple[int, bytes, bytes]:
    from asyncio.subprocess import PIPE

    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", _CONVERTER, suffix, str(MAX_SECONDS)),
        env={name: os.environ[name] for name in _INHERITED if name in os.environ} | {"OPENBLAS_NUM_THREADS": "1"},
        stdin=PIPE,
        stdout=PIPE,
        stderr=PIPE,
    )
    try:
        text, complaint = await process.communicate(content)
        return await process.wait(), text, complaint
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
