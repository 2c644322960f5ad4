"""Runs an MCP server as a child process.

The SDK's own stdio transport passes on more of the environment, reads lines of any length, and leaves descendants
behind when the server exits first or this process is killed.
"""

import asyncio
import os
import signal
import subprocess
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import IO, Any

import anyio
import psutil
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.shared.message import SessionMessage
from mcp_types import jsonrpc_message_adapter

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import parse
from agentsd.tools.python.threads import Threads
from agentsd.tools.sources.opened import Unreachable
from agentsd.tools.sources.pins import MAX_MESSAGE_BYTES

_BASE_ENVIRONMENT = ("PATH", "HOME", "LANG")
_GRACE = 2
_WATCHDOG = f"trap '' TERM HUP INT; read -r _; kill -TERM 0; /bin/sleep {_GRACE}; kill -KILL 0"
"""Leads the server's process group, and ends the group when its input closes: that is, when this process dies."""
_KEPT_OF_STDERR = 1 << 16
_LONG_LINE = 1 << 18

_Streams = tuple[MemoryObjectReceiveStream[SessionMessage | Exception], MemoryObjectSendStream[SessionMessage]]


class Child:
    def __init__(
        self, command: Sequence[str], env: Mapping[str, str], cwd: Path, on_lost: Callable[[str], None]
    ) -> None:
        self._command = command
        self._env = {name: os.environ[name] for name in _BASE_ENVIRONMENT if name in os.environ} | dict(env)
        self._cwd = cwd
        self._on_lost = on_lost
        self.stderr = b""
        """The end of what it wrote there."""

    @asynccontextmanager
    async def transport(self) -> AsyncIterator[_Streams]:
        async with AsyncExitStack() as stack:
            process, group = self._start(stack)
            assert process.stdin and process.stdout and process.stderr
            exited = Threads().run(process.wait)
            stdout, stderr = await _reader(process.stdout, stack), await _reader(process.stderr, stack)
            loop = asyncio.get_running_loop()
            stdin, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
            stack.callback(lambda: stdin.abort() if stdin.get_write_buffer_size() else stdin.close())
            received, incoming = anyio.create_memory_object_stream[SessionMessage | Exception]()
            outgoing, to_send = anyio.create_memory_object_stream[SessionMessage]()
            for stream in (received, incoming, outgoing, to_send):
                stack.enter_context(stream)
            for work in (self._receive(stdout, stderr, exited, received), _send(to_send, stdin)):
                stack.callback(asyncio.create_task(work).cancel)
            try:
                yield incoming, outgoing
            finally:
                await _stop(process, group, stdin, exited)

    def _start(self, stack: AsyncExitStack) -> tuple[subprocess.Popen[bytes], int]:
        pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
        try:
            watchdog = subprocess.Popen(
                ["/bin/sh", "-c", _WATCHDOG], stdin=pipe, stdout=nothing, stderr=nothing, env={}, process_group=0
            )
            # Until the watchdog is waited for, no other process can be given the group's id.
            group = stack.enter_context(watchdog).pid
            stack.callback(_signal, group, signal.SIGKILL)
            process = subprocess.Popen(
                self._command, stdin=pipe, stdout=pipe, stderr=pipe, env=self._env, cwd=self._cwd, process_group=group
            )
        except OSError as error:
            raise Unreachable(f"{error.filename or self._command[0]}: {error.strerror}") from None
        return process, group

    async def _receive(
        self,
        stdout: asyncio.StreamReader,
        stderr: asyncio.StreamReader,
        exited: asyncio.Future[object],
        received: MemoryObjectSendStream[SessionMessage | Exception],
    ) -> None:
        """The end is told by the exit as well as by the pipe, which a descendant may hold open."""
        reading, noting = asyncio.create_task(_read(stdout, received)), asyncio.create_task(self._note(stderr))
        ends: list[asyncio.Future[Any]] = [reading, exited]
        try:
            await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if not (reading.done() and reading.result()):
                await asyncio.wait([*ends, noting], timeout=_GRACE / 4)
            problem = reading.result() if reading.done() else None
            self._on_lost(problem or (f"it exited with status {exited.result()}" if exited.done() else "it hung up"))
            received.close()
            await noting
        finally:
            reading.cancel()
            noting.cancel()

    async def _note(self, stderr: asyncio.StreamReader) -> None:
        while piece := await stderr.read(_KEPT_OF_STDERR):
            self.stderr = (self.stderr + piece)[-_KEPT_OF_STDERR:]


async def _reader(pipe: IO[bytes], stack: AsyncExitStack) -> asyncio.StreamReader:
    reader = asyncio.StreamReader(MAX_MESSAGE_BYTES)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), pipe
    )
    stack.callback(transport.close)
    return reader


async def _read(
    stdout: asyncio.StreamReader, received: MemoryObjectSendStream[SessionMessage | Exception]
) -> str | None:
    """Pass on the server's messages until they end. Says what was wrong, if anything was."""
    while True:
        try:
            if not (line := (await stdout.readline()).decode(errors="replace")):
                return None
            value = await asyncio.to_thread(parse, line) if len(line) > _LONG_LINE else parse(line)
        except ValueError:
            return f"it sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB"
        except InvalidInput as error:
            if line.startswith("{") and '"jsonrpc"' in line:
                return f"it sent a message that cannot be read: {error}"
            continue  # many print a banner, or their log
        with suppress(ValueError, anyio.BrokenResourceError):
            await received.send(SessionMessage(jsonrpc_message_adapter.validate_python(value, by_name=False)))


async def _send(to_send: MemoryObjectReceiveStream[SessionMessage], stdin: asyncio.WriteTransport) -> None:
    async for it in to_send:
        if not stdin.is_closing():
            stdin.write(it.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")


async def _stop(
    process: subprocess.Popen[bytes], group: int, stdin: asyncio.WriteTransport, exited: asyncio.Future[object]
) -> None:
    """As the protocol asks: close its input, then SIGTERM, then SIGKILL. Descendants may have left the group."""
    descendants = []
    with suppress(psutil.Error):
        descendants = [] if exited.done() else psutil.Process(process.pid).children(recursive=True)
    try:
        stdin.close()
        await asyncio.wait([exited], timeout=_GRACE)
        _signal(group, signal.SIGTERM)
        await asyncio.wait([exited], timeout=_GRACE)
    finally:
        process.kill()
        for descendant in descendants:
            with suppress(psutil.Error):
                descendant.kill()
    await asyncio.wait([exited], timeout=_GRACE)


def _signal(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # macOS refuses to signal a group of zombies
        os.killpg(group, number)
