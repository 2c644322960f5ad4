"""Commands for the server."""

from __future__ import annotations

import shutil
import signal
import sys
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agentsd.contracts.errors import AgentsdError, InvalidInput
from agentsd_cli.commands.history import commit_of
from agentsd_cli.session import JsonFlag, Session, session_of
from agentsd_cli.terminal import ago

if TYPE_CHECKING:
    from agentsd.service.applied import Status
    from agentsd.service.deploy.background import Address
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
    apply_first: Annotated[
        bool, typer.Option("--apply-first", help="Apply the files if nothing has been applied yet, and never after.")
    ] = False,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Return once it serves in the background. See `platform down`.")
    ] = False,
    log_format: Annotated[
        Literal["text", "json"], typer.Option(help="With json, one object a line, for the runs' lines too.")
    ] = "text",
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(help="The least level to log.")
    ] = "info",
    json: JsonFlag = False,
) -> None:
    """Serve webhooks and the API, fire schedules, and resume unfinished runs. Each apply takes effect at once."""
    session = session_of(context, json)
    if auto_approve and not watch:
        raise InvalidInput("--auto-approve needs --watch")
    if detach:
        return _detach(session, context, watch)
    if json:
        raise InvalidInput("--json needs --detach; for a log in JSON, use --log-format json")
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # until the event loop takes the signal over
    import logging

    from agentsd.server import serve as server
    from agentsd.service.deploy.background import Background
    from agentsd.service.deploy.first_apply import apply_if_first
    from agentsd.service.server_log import ServerLog

    log = ServerLog(json=log_format == "json", level=log_level)

    async def work(platform: Platform) -> None:
        _refuse_a_mistyped_folder(platform, watch)
        with server.listen(host, port) as listener:
            Background(platform.core.store.folder).announce(listener)  # opening the store takes the server's lock
            async with log.attached(platform):
                if apply_first:
                    await apply_if_first(platform)
                await server.serve(platform, listener, watch=watch, auto_approve=auto_approve, grpc_port=grpc_port)

    try:
        session.call(work, server=True, engine=engine)
    except (AgentsdError, OSError) as error:
        if log_format == "text":
            raise
        logging.getLogger("agentsd.server").error("%s", error)
        sys.exit(1)


def _refuse_a_mistyped_folder(platform: Platform, watch: bool) -> None:
    """It should not be given a state of its own."""
    if not platform.core.folder.in_use and not watch:
        platform.project.compile()


def _detach(session: Session, context: typer.Context, watch: bool) -> None:
    from agentsd.service.deploy.background import Background

    async def work(platform: Platform) -> tuple[Address, str]:
        _refuse_a_mistyped_folder(platform, watch)
        project, background = platform.project, Background(platform.core.folder)
        if platform.core.folder.in_use and not shutil.disk_usage(platform.core.folder.path).free:
            raise AgentsdError("the disk is full, so it could keep no log; run `platform gc`, or leave out --detach")
        command = [sys.executable, "-P", "-m", "agentsd_cli", "-C", str(project.root), "--env", project.environment]
        command += ["--server", "local", "serve"]
        for name, value in context.params.items():
            if name not in ("detach", "json") and value is not None and value is not False:
                command.append(f"--{name.replace('_', '-')}{'' if value is True else f'={value}'}")
        return await background.start(command), str(background.log)

    (server, log), out = session.call(work, local=True), session.terminal.out
    if session.format == "json":
        return out.json({"url": server.url, "pid": server.pid, "log": log})
    out.line(f"Serving on {server.url}, as process {server.pid}.", "green")
    return out.line(f"Its log is {log}. Stop it with `platform down`.")


@app.command(rich_help_panel="Run", epilog="Example: platform down")
def down(
    context: typer.Context,
    force: Annotated[bool, typer.Option("--force", help="Kill it, without letting its calls finish.")] = False,
    json: JsonFlag = False,
) -> None:
    """Stop this project's server on this machine, and wait until it is gone. Its runs go on at the next start."""
    from agentsd.service.deploy.background import Background

    async def work(platform: Platform) -> Address | None:
        return await Background(platform.core.folder).stop(force=force)

    session = session_of(context, json)
    server, out = session.call(work, local=True), session.terminal.out
    if json:
        return out.json({"stopped": bool(server), "pid": server and server.pid})
    return out.line(f"Stopped the server at {server.url}." if server else "No server is running.")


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
    if found.workers is not None:
        names = ", ".join(found.workers) or "none takes runs; start `platform worker`, or see its log"
        out.line(f"Workers      {names}", None if found.workers else "yellow")
    if found.reload and found.reload["state"] != "current":
        out.line(f"Reload       {found.reload['state']}: {found.reload['reason']}", "yellow")
    if found.stopped:
        out.line(f"Stopped      {', '.join(found.stopped)}; see `platform start`", "yellow")
    for outage in health.down:
        out.line(f"Down         {outage.name} ({outage.part}), {ago(outage.since)}: {outage.reason}", "red")
    return out.line(
        f"Runs         {', '.join(f'{count} {name}' for name, count in found.runs.items()) or 'none unfinished'}"
    )
