"""The log."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import encode
from agentsd_cli.parameters import (
    AnyAgent,
    AnyRun,
    Before,
)
from agentsd_cli.session import JsonFlag, session_of

if TYPE_CHECKING:
    from agentsd.service.logs import LogLine
    from agentsd.service.platform import Platform

app = typer.Typer()

_STYLES = {"debug": "dim", "warning": "yellow", "error": "red"}


@app.command(rich_help_panel="Look", epilog="Example: platform logs triage -f --level warning")
def logs(
    context: typer.Context,
    agent: AnyAgent = None,
    run: AnyRun = None,
    level: Annotated[
        Literal["debug", "info", "warning", "error"], typer.Option(case_sensitive=False, help="The least to show.")
    ] = "info",
    before: Before = None,
    limit: Annotated[int, typer.Option("--limit", "-n", min=0, max=10_000, help="How many past lines.")] = 100,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on. With --json, one object a line.")] = False,
    json: JsonFlag = False,
) -> None:
    """Show what runs, triggers and tools have been doing."""
    session = session_of(context, json and not follow)
    out = session.terminal.out
    if follow and before is not None:
        raise InvalidInput("--before gives older lines, and --follow newer ones; choose one")

    def show(lines: list[LogLine]) -> None:
        if not json:
            out.lines((_text(line), _STYLES.get(line.level)) for line in lines)
        elif not follow:
            out.json(lines)
        elif lines:
            out.data("\n".join(map(encode, lines)))

    async def work(platform: Platform) -> None:
        if not follow:
            lines = (await platform.logs.read(agent, run=run, level=level, limit=limit, before=before)).lines
            show(lines)
            has_more = not json and 0 < len(lines) == limit
            return session.terminal.offer_more("--before", lines[0].seq if has_more else None)
        async for page in platform.logs.follow(agent, run=run, level=level, limit=limit):
            show(page.lines)
        return None

    session.call(work)


def _text(line: LogLine) -> str:
    """Further lines of a message are indented, so that none can pass for an entry of its own."""
    source = " ".join(filter(None, (line.agent, line.run)))
    message = line.message.rstrip().replace("\n", "\n    ")
    return f"{line.at.astimezone():%Y-%m-%d %H:%M:%S} {line.level.upper():7} {source and f'[{source}] '}{message}"
