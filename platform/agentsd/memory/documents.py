"""Turns PDF and Office files into Markdown.

A file may be built to hang or exhaust its parser, so each is converted in a process of its own, with limits.
"""

import os
import signal
from pathlib import PurePosixPath

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.processes import run_module

CONVERTED = (".pdf", ".docx", ".pptx", ".xlsx")
MAX_BYTES = 100 * 2**20
MAX_SECONDS = 120

_CONVERTER = "agentsd.memory.document_formats"
_INHERITED = ("PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "HOME")
_FRUGAL = {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"}
"""Each thread would otherwise reserve addresses that count against the limit on memory."""


async def to_markdown(name: str, content: bytes) -> str:
    """The text of a file whose name ends in one of `CONVERTED`. A `Failure` names the file and the cause."""
    suffix = PurePosixPath(name).suffix.lower()
    if suffix not in CONVERTED:
        raise _unreadable(name, f"only {', '.join(CONVERTED)} files are converted")
    if len(content) > MAX_BYTES:
        raise _unreadable(name, f"it is too large, over {MAX_BYTES >> 20} MiB")

    env = {it: os.environ[it] for it in _INHERITED if it in os.environ} | _FRUGAL
    status, text, complaint = await run_module(_CONVERTER, suffix, str(MAX_SECONDS), stdin=content, env=env)
    if status == -signal.SIGALRM:
        raise _unreadable(name, f"it is too large or too complex to convert in {MAX_SECONDS} seconds")
    if status < 0:
        raise _unreadable(name, "it is damaged or too large, and its converter crashed")
    if status:
        raise _unreadable(name, complaint)
    return text.decode()


def _unreadable(name: str, cause: str) -> Failure:
    return Failure(f"{name} cannot be read: {cause}", Fault.INVALID)
