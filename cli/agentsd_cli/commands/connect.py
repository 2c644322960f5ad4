"""The command that brings this machine's tools to a server."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli.parameters import (
    naming,
)
from agentsd_cli.session import Session, session_of
from agentsd_cli.terminal import brief, counted

if TYPE_CHECKING:
    from agentsd.harness import Harness
    from agentsd.tools.sources.remote_protocol import Call, Error, Result

app = typer.Typer()


@app.command(rich_help_panel="Run", epilog="Example: platform --server https://agents.example.com connect desktop")
def connect(
    context: typer.Context, toolset: Annotated[str, naming("Toolset", "The name of a Toolset with `remote`.")]
) -> None:
    """Run this folder's `tools/*.py` and `*.tool.py` for a server, and reload them on save.

    It dials out to --server or the environment's `server`, with $PLATFORM_TOKEN, and reconnects until it is stopped.
    """
    import asyncio
    import logging
    import signal
    from contextlib import suppress

    from agentsd.harness import Harness
    from agentsd.reconciler.project import Project
    from agentsd.service.servers import server_of

    session = session_of(context)
    folder = session.directory or Path.cwd()  # never a folder further up, whose tools nobody meant to offer
    server = session.server or server_of(Project(session.root, session.environment))
    if server is None:
        raise InvalidInput("name the server with --server URL, or as the environment's `server` in platform.yaml")
    harness = Harness(server, toolset, folder=folder)
    _report(harness, session, server)
    logging.basicConfig(format="%(levelname)s: %(message)s")

    async def main() -> None:
        running = asyncio.create_task(harness.run())
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, running.cancel)
        await running

    with suppress(asyncio.CancelledError, KeyboardInterrupt):
        asyncio.run(main())


def _report(harness: Harness, session: Session, server: str) -> None:
    say, last_reason = session.terminal.err.line, None

    def connected() -> None:
        nonlocal last_reason
        last_reason = None
        say(f"Connected to {server}.", "green")

    def disconnected(reason: str) -> None:
        nonlocal last_reason
        if reason != last_reason:
            say(f"Not connected: {reason}. Trying again.", "yellow")
        last_reason = reason

    def registered(tools: list[str], unpinned: list[str]) -> None:
        say(f"Offering {counted(len(tools), 'tool')}: {', '.join(tools)}.")
        if unpinned:
            advice = "Run `platform tools lock` and `platform apply` with the project's files."
            say(f"New or changed, and so not called yet: {', '.join(unpinned)}. {advice}", "yellow")

    def answered(call: Call, answer: Result | Error) -> None:
        problem = getattr(answer, "message", None)
        outcome = "done" if problem is None else f"failed: {brief(problem, 200)}"
        say(f"{call.tool}, for {call.context.agent} in the run {call.context.run_id}: {outcome}")

    harness.on_connect, harness.on_disconnect = connected, disconnected
    harness.on_register, harness.on_result = registered, answered
