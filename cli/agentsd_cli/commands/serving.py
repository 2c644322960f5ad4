"""Commands for the server."""

from __future__ import annotations

import signal
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agentsd.contracts.errors import AgentsdError, InvalidInput
from agentsd_cli.commands.history import commit_of
from agentsd_cli.session import JsonFlag, session_of
from agentsd_cli.terminal import ago

if TYPE_CHECKING:
    from agentsd.service.applied import Status
    from agentsd.service.health import HealthReport
    from agentsd.service.platform import Platform

app = typer.Typer()

_FILES = {
    "applied": "match the revision",
    "changed": "differ; see `platform plan`",
    "invalid": "have errors; see `platform validate`",
}


@app.command(rich_help_panel="Run", epilog="Example: platform serve --watch")
def serve(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port. 0 picks a free one.")] = 8000,
    grpc_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Serve gRPC too, on this port. It needs the extra `grpc`.")
    ] = None,
    engine: Annotated[
        str,
        typer.Option(
            metavar="URL",
            envvar="PLATFORM_ENGINE",
            help="With temporal://HOST:PORT, `platform worker` executes the runs. It needs the extra `temporal`.",
        ),
    ] = "embedded",
    watch: Annotated[bool, typer.Option("--watch", help="Apply saved edits, unless they widen or delete.")] = False,
    auto_approve: Annotated[bool, typer.Option("--auto-approve", help="With --watch, apply those too.")] = False,
    log_format: Annotated[
        Literal["text", "json"], typer.Option(help="With json, one object a line, for the runs' lines too.")
    ] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="The least level to log.")
    ] = "info",
) -> None:
    """Serve webhooks and the API, fire schedules, and resume unfinished runs. Each apply takes effect at once."""
    if auto_approve and not watch:
        raise InvalidInput("--auto-approve needs --watch")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the event loop takes the signal over
    import logging

    from agentsd.server import serve as server
    from agentsd.service.server_log import ServerLog

    session, log = session_of(context), ServerLog(json=log_format == "json", level=log_level)

    async def work(platform: Platform) -> None:
        if not platform.core.folder.in_use and not watch:
            platform.project.compile()  # a mistyped folder should not be given a state of its own
        with server.listen(host, port) as listener:
            async with log.attached(platform):
                await server.serve(platform, listener, watch=watch, auto_approve=auto_approve, grpc_port=grpc_port)

    try:
        session.call(work, server=True, engine=engine)
    except (AgentsdError, OSError) as error:
        if log_format == "text":
            raise
        logging.getLogger("agentsd.server").error("%s", error)
        sys.exit(1)


@app.command(rich_help_panel="Look", epilog="Example: platform status")
def status(context: typer.Context, json: JsonFlag = False) -> None:
    """Show the applied revision, how the files stand to it, the server, what is down and the unfinished runs."""
    from msgspec.structs import asdict

    async def work(platform: Platform) -> tuple[Status, HealthReport]:
        return await platform.applied.status(), await platform.health.report()

    session = session_of(context, json)
    (found, health), out = session.call(work), session.terminal.out
    if json:
        return out.json(asdict(found) | {"health": health})
    record = found.revision
    applied = (
        record
        and f"{record.number}, applied {ago(record.applied_at)} by {record.applied_by}; commit {commit_of(record)}"
    )
    out.line(f"Environment  {found.environment}")
    out.line(f"Revision     {applied or 'none; run `platform apply`'}")
    out.line(f"Files        {_FILES[found.files]}", None if found.files == "applied" else "yellow")
    out.line(
        f"Server       {'running' if found.server else 'not running'}{', watching the files' * bool(found.reload)}"
    )
    if found.reload and found.reload["state"] != "current":
        out.line(f"Reload       {found.reload['state']}: {found.reload['reason']}", "yellow")
    if found.stopped:
        out.line(f"Stopped      {', '.join(found.stopped)}; see `platform start`", "yellow")
    for outage in health.down:
        out.line(f"Down         {outage.name} ({outage.part}), {ago(outage.since)}: {outage.reason}", "red")
    return out.line(
        f"Runs         {', '.join(f'{count} {name}' for name, count in found.runs.items()) or 'none unfinished'}"
    )
