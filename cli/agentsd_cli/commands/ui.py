"""The command that opens the dashboard."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from agentsd_cli.session import JsonFlag, session_of

if TYPE_CHECKING:
    from agentsd.service.platform import Platform

app = typer.Typer()


@app.command(rich_help_panel="Look", epilog="Example: platform ui")
def ui(
    context: typer.Context,
    browser: Annotated[bool, typer.Option(help="Open a browser. Otherwise, print the link.")] = True,
    json: JsonFlag = False,
) -> None:
    """Open the running server's dashboard, signed in by a link that works once, within a minute."""
    import webbrowser

    from agentsd.api.sign_in import sign_in_link

    session = session_of(context, json)

    async def work(platform: Platform) -> str:
        return await sign_in_link(platform, session.root)

    link, out = session.call(work), session.terminal.out
    if json:
        out.json({"url": link})
    elif browser and webbrowser.open(link):
        out.line(f"Opened {link.partition('/ui/')[0]} in your browser.")
    else:
        session.terminal.err.line("This link signs you in once, within a minute:")
        out.line(link)
