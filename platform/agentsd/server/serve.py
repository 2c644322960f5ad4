"""Runs the server until its task is cancelled, and then stops it in good order."""

import asyncio
import logging
import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

import uvicorn

from agentsd.api.operation import MAX_BODY_BYTES
from agentsd.contracts.errors import AgentsdError
from agentsd.server.app import create_app
from agentsd.server.protocols.loading import load
from agentsd.service.daemon import Daemon
from agentsd.service.platform import GRACE, Platform

_log = logging.getLogger("agentsd.server")

_KEEP_ALIVE = 620
"""Longer than clients and load balancers keep an idle connection: httpx 5 s, AWS 60 s, Google Cloud 600 s. A server
that hangs up first can do so just as a request is sent, which then fails."""


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals belong to whoever runs the event loop."""
        yield


def listen(host: str, port: int) -> socket.socket:
    if not host:  # as from an unset variable; a socket would take it to mean every address
        raise AgentsdError("--host is empty; to listen on every address, give 0.0.0.0")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "there is no such host"
        raise AgentsdError(f"cannot listen on {host}:{port}: {reason}; choose another --host or --port") from None
    # Connections inherit it. asyncio's own loop sets it on none of this socket's, and each answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve(
    platform: Platform,
    listener: socket.socket,
    *,
    watch: bool = False,
    auto_approve: bool = False,
    grpc_port: int | None = None,
) -> None:
    """The platform must have been opened with `server=True`."""
    daemon = Daemon(platform)
    config = uvicorn.Config(
        create_app(daemon),
        lifespan="off",
        ws="websockets-sansio",
        ws_max_size=MAX_BODY_BYTES,
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_keep_alive=_KEEP_ALIVE,
        timeout_graceful_shutdown=int(GRACE) + 1,
    )
    server = _Server(config)
    host, port, *_ = listener.getsockname()
    host = f"[{host}]" if ":" in host else host
    grpc = None if grpc_port is None else await load("grpc", extra="grpc")
    async with (
        grpc.bound(daemon, host, grpc_port) if grpc else nullcontext() as start_grpc,
        daemon.running(watch=watch, auto_approve=auto_approve),
    ):
        if start_grpc:
            await start_grpc()
        live = await platform.core.live()
        serving = asyncio.create_task(server.serve([listener]))
        what = f"revision {live.number}" if live else "no revision yet (run `platform apply`)"
        _log.info("serving %s on http://%s:%s", what, host, port)
        try:
            await asyncio.shield(serving)
        except asyncio.CancelledError:
            _log.info("stopping: the calls under way may finish, and unfinished runs resume at the next start")
            stopping = asyncio.create_task(daemon.stop(GRACE))
            if platform.core.engine.has_workers:  # they need their connections to record how those calls end
                await stopping
                config.timeout_graceful_shutdown = 1
            server.should_exit = True
            await asyncio.gather(stopping, serving)
