"""Commands that look after the state."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli.parameters import (
    Overwrite,
)
from agentsd_cli.session import JsonFlag, YesFlag, session_of
from agentsd_cli.terminal import ago, counted

if TYPE_CHECKING:
    from agentsd.store.restore import Contents

app = typer.Typer()
_PANEL = "Look after"
_MARKS = {"ok": ("✓", "green"), "warning": ("!", "yellow"), "failed": ("✗", "red")}


@app.command(rich_help_panel=_PANEL, epilog="Example: platform doctor")
def doctor(context: typer.Context, json: JsonFlag = False) -> None:
    """Check the files, the state, secrets and models. It contacts nothing, and exits 1 if a check fails."""
    session = session_of(context, json)
    with session.terminal.busy("Checking"):
        checks, out = session.call(lambda platform: platform.upkeep.doctor(), local=True), session.terminal.out
    healthy = all(check.status != "failed" for check in checks)
    if json:
        out.json({"ok": healthy, "checks": checks})
    for check in () if json else checks:
        mark, colour = _MARKS[check.status]
        out.line(f"{mark} {check.name:8} {check.message}", colour)
        if check.remedy:
            out.line(f"{'':10} {check.remedy}")
    raise typer.Exit(not healthy)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform gc --older-than 7d")
def gc(
    context: typer.Context,
    older_than: Annotated[
        str | None, typer.Option(metavar="DURATION", help="By default, the applied `retention`.")
    ] = None,
    json: JsonFlag = False,
) -> None:
    """Remove runs that ended long ago, and other old events. Memory, threads and revisions stay."""
    session = session_of(context, json)
    with session.terminal.busy("Removing old runs"):
        removed, out = session.call(lambda platform: platform.upkeep.gc(older_than), local=True), session.terminal.out
    if json:
        return out.json(removed)
    return out.line(
        f"Removed {counted(removed.runs, 'run')}, {counted(removed.events, 'event')}, "
        f"{counted(removed.cached, 'cached result')} and {counted(removed.counts, 'spent count')}."
    )


@app.command(rich_help_panel=_PANEL, epilog="Example: platform backup ../monday.duckdb")
def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Where to write it.")],
    force: Overwrite = False,
    json: JsonFlag = False,
) -> None:
    """Copy the store and artifacts to a file, even while a server is busy. Workspaces and .env are not in it."""
    session = session_of(context, json)
    with session.terminal.busy("Copying the store"):
        written = session.call(lambda platform: platform.upkeep.backup(file, force=force), local=True)
    out = session.terminal.out
    if json:
        return out.json(written)
    out.line(f"Wrote {written.file} ({written.bytes / 2**20:,.1f} MiB).", "green")
    return out.line(f"Not in it: {', '.join(written.left_out)}.")


@app.command(rich_help_panel=_PANEL, epilog="Example: platform restore ../monday.duckdb")
def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A file that `platform backup` wrote.")],
    yes: YesFlag = False,
    json: JsonFlag = False,
) -> None:
    """Replace the store with a backup, and keep the replaced one. No run in the backup goes on by itself."""
    session = session_of(context, json)
    terminal = session.terminal

    async def confirm(contents: Contents) -> bool:
        terminal.err.line(
            f"The backup holds revision {contents.revision.number} and {counted(contents.runs, 'run')}. Its last event "
            f"was {ago(contents.last_event_at)}. Runs, memory and threads go back to then."
        )
        if not yes and not terminal.interactive:
            raise InvalidInput("nothing was changed; add --yes to restore without being asked")
        return yes or await terminal.confirm("Restore it?")

    with session.terminal.busy("Restoring"):
        restored = session.call(lambda platform: platform.upkeep.restore(file, confirm), local=True)
    if json:
        return terminal.out.json(restored)
    terminal.out.line(f"Restored. Revision {restored.revision} is applied.", "green")
    if restored.replaced:
        terminal.out.line(f"The replaced store is kept as {restored.replaced}.")
    if halted := restored.backup.unfinished:
        terminal.out.line(
            f"Marked {counted(len(halted), 'unfinished run')} as failed, since more calls may have been made after the "
            f"backup. Where making them again is safe: `platform resume {halted[0]} --retry`.",
            "yellow",
        )
    return None
