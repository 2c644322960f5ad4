"""Ties what a tool's code does on the side to the call that it serves: its log lines, and the processes it starts."""

import asyncio
import logging
import subprocess
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, wraps
from typing import Any

from agentsd.tools.tool import CallContext

current_call: ContextVar[tuple[CallContext, list[Any]] | None] = ContextVar("current_call", default=None)
"""The call being served, and the processes that it has started."""


@cache
def install() -> None:
    """Outside a tool's call, none of this changes anything."""
    make_record = logging.getLogRecordFactory()

    def record(*arguments: Any, **options: Any) -> logging.LogRecord:
        made = make_record(*arguments, **options)
        if (call := current_call.get()) and made.name and not made.name.startswith(("agentsd.", "asyncio")):
            with suppress(TypeError, ValueError):  # logging itself reports a message that does not fit its arguments
                text = logging.Formatter().format(made)
                made.msg, made.args = call[0].log(made.levelname.lower(), text), ()
                made.exc_info = made.exc_text = made.stack_info = None
        return made

    logging.setLogRecordFactory(record)
    _note_instances(subprocess.Popen)
    _note_instances(asyncio.subprocess.Process)


def _note_instances(kind: Any) -> None:
    construct = kind.__init__

    @wraps(construct)
    def noting(process: Any, *arguments: Any, **options: Any) -> None:
        construct(process, *arguments, **options)
        if call := current_call.get():
            call[1].append(process)

    kind.__init__ = noting


def kill(processes: list[Any]) -> None:
    """End those that still run, with their descendants. One that was not waited for still owns its id."""
    import psutil

    for process in processes:
        with suppress(psutil.Error):
            top = psutil.Process(process.pid) if process.returncode is None else None
            for victim in [top, *top.children(recursive=True)] if top else ():
                with suppress(psutil.Error):
                    victim.kill()
