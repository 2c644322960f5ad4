"""Commands that speak another protocol."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import typer

from agentsd_cli.session import session_of

if TYPE_CHECKING:
    from agentsd.service.platform import Platform

app = typer.Typer()


@app.command(rich_help_panel="Run", epilog="Example: platform -C my-project mcp")
def mcp(context: typer.Context) -> None:
    """Offer the agents and their skills as MCP tools, over standard input and output."""
    from agentsd.api.client import Client
    from agentsd.server.protocols import mcp_stdio
    from agentsd.store.secrets import Secrets

    session = session_of(context)
    output = os.fdopen(os.dup(1), "w", encoding="utf-8")  # before the session sends all other output to standard error

    async def work(platform: Platform) -> None:
        if not isinstance(platform, Client):
            return await mcp_stdio.serve_here(platform, output)
        await platform.applied.fingerprint()  # a wrong address or token is told as by any other command
        token = Secrets(session.root / ".env").setting("PLATFORM_TOKEN") or ""
        return await mcp_stdio.relay(platform.url, token, output)

    session.call(work)
