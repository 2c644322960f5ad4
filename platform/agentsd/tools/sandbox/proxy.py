"""The way out of a sandbox that has `network`: an HTTP proxy that connects only to public addresses.

The sandbox keeps its own network. Its first process listens on the loopback there, and hands that socket out.
"""

import asyncio
import re
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, closing, suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.waiting import end_tasks
from agentsd.policy.addresses import host_of, is_public

_PORT = 3128
_MAX_CONNECTIONS = 64
_CONNECT_SECONDS = 10
_PIECE = 2**16
_REQUEST_LINE = re.compile(r"CONNECT (?P<tunnel>\S+) \S+|(?P<method>\S+) (?P<url>http://[^/\s]+)(?P<rest>\S* \S+)")
_FOR_THE_PROXY = re.compile(rb"(connection|proxy-[\w-]+):", re.IGNORECASE)
_HAND_OUT = f"""
import os, signal, socket, sys
with socket.socket(fileno=int(sys.argv[1])) as way, socket.create_server(("127.0.0.1", {_PORT})) as listener:
    socket.send_fds(way, [b"."], [listener.fileno()])
for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""


class Way(NamedTuple):
    """What a program needs in order to use the proxy."""

    descriptor: int
    """For its first process to inherit."""

    def around(self, command: list[str], environment: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        address = f"http://127.0.0.1:{_PORT}"
        settings = {"http_proxy": address, "https_proxy": address, "no_proxy": "localhost,127.0.0.1,::1"}
        settings |= {name.upper(): value for name, value in settings.items()} | {"NODE_USE_ENV_PROXY": "1"}
        return [sys.executable, "-I", "-S", "-c", _HAND_OUT, str(self.descriptor), *command], environment | settings


@asynccontextmanager
async def proxy() -> AsyncIterator[Way]:
    """Serves one program. Its connections end with this."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        serving = asyncio.create_task(_serve(ours))
        try:
            yield Way(theirs.fileno())
        finally:
            await end_tasks([serving])


async def _serve(way: socket.socket) -> None:
    loop, handed, seats = asyncio.get_running_loop(), asyncio.Event(), asyncio.Semaphore(_MAX_CONNECTIONS)
    loop.add_reader(way, handed.set)
    try:
        await handed.wait()
    finally:
        loop.remove_reader(way)
    with socket.socket(fileno=socket.recv_fds(way, 1, 1)[1][0]) as listener:
        listener.set_inheritable(False)
        listener.setblocking(False)
        async with asyncio.TaskGroup() as connections:
            while await seats.acquire():
                client, _ = await loop.sock_accept(listener)
                connections.create_task(_answer(client)).add_done_callback(lambda _: seats.release())


async def _answer(client: socket.socket) -> None:
    with suppress(OSError, EOFError, asyncio.LimitOverrunError), ExitStack() as ends:
        reader, writer = await asyncio.open_connection(sock=client)
        ends.enter_context(closing(writer))
        try:
            host, port, head = _request(await reader.readuntil(b"\r\n\r\n"))
            far_reader, far_writer = await _connect(host, port)
        except Failure as failure:
            status = 403 if failure.fault is Fault.DENIED else 502
            # For a tunnel, clients show only the status line.
            writer.write(
                f"HTTP/1.1 {status} {failure.message}\r\nConnection: close\r\n\r\n{failure.message}\n".encode()
            )
            return
        ends.enter_context(closing(far_writer))
        if head:
            far_writer.write(head)
        else:
            writer.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


def _request(head: bytes) -> tuple[str, int, bytes | None]:
    """Where a request goes and, unless it asks for a tunnel, its head as that server should get it."""
    line, *headers = head.split(b"\r\n")
    if not (asked := _REQUEST_LINE.fullmatch(line.decode("latin-1"))):
        raise Failure("this is an HTTP proxy")
    url = asked["url"] or f"http://{asked['tunnel']}"
    try:
        host, port = host_of(url), urlsplit(url).port or 80
    except (Failure, ValueError):
        raise Failure("the host or the port is malformed") from None
    if asked["tunnel"]:
        return host, port, None
    # The client's next request may be for another host, so it must come on another connection.
    start = f"{asked['method']} /{asked['rest'].removeprefix('/')}\r\nConnection: close".encode("latin-1")
    return host, port, b"\r\n".join([start, *(it for it in headers if not _FOR_THE_PROXY.match(it))])


async def _connect(host: str, port: int) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """The addresses that are checked are the very ones that are connected to."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
    except OSError:
        raise Failure(f"{host} is not known") from None
    addresses = [str(it[4][0]) for it in found]
    if not all(map(is_public, addresses)):
        raise Failure(f"{host} is not a public address, so it needs `sandbox: host-network`", Fault.DENIED)
    for address in addresses:
        with suppress(OSError):
            async with asyncio.timeout(_CONNECT_SECONDS):
                return await asyncio.open_connection(address, port)
    raise Failure(f"{host} cannot be reached on port {port}")


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    writer.transport.set_write_buffer_limits(0)  # so that nothing is left unsent at the end
    try:
        while piece := await reader.read(_PIECE):
            writer.write(piece)
            await writer.drain()
        writer.write_eof()
    except (OSError, RuntimeError):  # uvloop raises the latter for a closed connection
        writer.close()
