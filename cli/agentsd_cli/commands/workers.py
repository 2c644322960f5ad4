"""The command that executes a server's runs."""

from __future__ import annotations

import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import WORKER_CONCURRENCY
from agentsd_cli.session import session_of

app = typer.Typer()


@app.command(
    rich_help_panel="Run",
    epilog="Example: platform worker --engine temporal://127.0.0.1:7233 --server http://127.0.0.1:8000",
)
def worker(
    context: typer.Context,
    engine: Annotated[
        str, typer.Option(metavar="URL", envvar="PLATFORM_ENGINE", help="The server's engine: temporal://HOST:PORT.")
    ],
    label: Annotated[
        list[str] | None, typer.Option(help="Also call the Toolsets whose `worker` is this. It may be repeated.")
    ] = None,
    concurrency: Annotated[
        int, typer.Option(min=1, max=100_000, help="The most runs at once, per label.")
    ] = WORKER_CONCURRENCY,
    state: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to keep disposable files. Default: .platform.")
    ] = None,
    health_port: Annotated[int | None, typer.Option(min=1, max=65535, help="Answer /healthz on this port.")] = None,
    host: Annotated[str, typer.Option(help="The address on which to answer it.")] = "127.0.0.1",
    log_format: Annotated[Literal["text", "json"], typer.Option(help="With json, one object a line.")] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="The least level to log.")
    ] = "info",
) -> None:
    """Execute the runs of the server that --server names, with an admin token in $PLATFORM_TOKEN.

    It needs no manifests. Its secrets come from its own environment and `.env`.
    """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the event loop takes the signal over
    from agentsd.engines.temporal.address import Address
    from agentsd.reconciler.project import Project
    from agentsd.service.server_log import ServerLog
    from agentsd.service.servers import server_of

    session, log = session_of(context), ServerLog(json=log_format == "json", level=log_level)
    project = Project(session.root, session.environment)
    if not (server := session.server or server_of(project)):
        raise InvalidInput("say which server to work for, as in --server http://127.0.0.1:8000")
    Address.of(engine)  # it says what to install before the import fails
    from agentsd.service.worker import work

    async def keep_working() -> None:
        async with _answering(host, health_port) if health_port else nullcontext():
            await work(
                project, engine, server, labels=label or (), concurrency=concurrency, state=state, on_secrets=log.hide
            )

    session.run(keep_working, server=True)


@asynccontextmanager
async def _answering(host: str, port: int) -> AsyncIterator[None]:
    from aiohttp import web

    from agentsd.server.serve import listen

    async def health(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    probes = web.Application()
    probes.router.add_get("/healthz", health)
    await (runner := web.AppRunner(probes, access_log=None)).setup()
    try:
        await web.SockSite(runner, listen(host, port)).start()
        yield
    finally:
        await runner.cleanup()
