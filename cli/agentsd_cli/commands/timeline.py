"""Commands that look at runs and their events."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import as_text, encode
from agentsd_cli.parameters import (
    AnyAgent,
    AnyRun,
    Before,
    cursor,
)
from agentsd_cli.session import JsonFlag, Limit, session_of
from agentsd_cli.terminal import ago, brief

if TYPE_CHECKING:
    from agentsd.contracts.events import Event
    from agentsd.contracts.runs import Run, Status

app = typer.Typer()
_PANEL = "Look"


@app.command(rich_help_panel=_PANEL, epilog="Example: platform runs triage --failed")
def runs(
    context: typer.Context,
    agent: AnyAgent = None,
    status: Annotated[
        Literal["queued", "running", "waiting", "succeeded", "failed", "cancelled"] | None,
        typer.Option(help="Only runs with this status."),
    ] = None,
    failed: Annotated[bool, typer.Option("--failed", help="Only runs that failed.")] = False,
    before: Annotated[str | None, cursor("CURSOR")] = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """List runs, newest first."""
    session = session_of(context, json)
    if failed and status not in (None, "failed"):
        raise InvalidInput(f"choose either --failed or --status {status}")
    wanted: Status | None = "failed" if failed else status
    found = session.call(
        lambda platform: platform.runs.list(agent, status=wanted, limit=limit, before=before, brief=not json)
    )
    if json:
        return session.terminal.out.json(found)
    header = ("run", "agent", "skill", "status", "started", "result")
    session.terminal.out.table(header, map(_run_row, found), "No runs.")
    return session.terminal.offer_more("--before", found[-1].id if len(found) == limit else None)


def _run_row(run: Run) -> tuple[str, ...]:
    result = run.error or ("" if run.output is None else as_text(run.output))
    waits = ", ".join(sorted({wait.kind for wait in run.waits}))
    status = "interrupted" if run.interrupted else run.status
    return run.id, run.agent, run.skill or "-", status, ago(run.created_at), brief(result or waits)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform timeline triage --type tool.denied")
def timeline(
    context: typer.Context,
    agent: AnyAgent = None,
    run: AnyRun = None,
    types: Annotated[
        list[str] | None, typer.Option("--type", metavar="TYPE", help="Such as `tool.denied`, or `tool` for all.")
    ] = None,
    before: Before = None,
    limit: Limit = 200,
    json: JsonFlag = False,
) -> None:
    """List the latest events, oldest first."""
    session = session_of(context, json)
    found = session.call(
        lambda platform: platform.runs.timeline(
            agent, run=run, types=types or (), limit=limit, before=before, brief=not json
        )
    )
    if json:
        return session.terminal.out.json(found)
    header = ("time", "run", "agent", "event", "position", "detail")
    session.terminal.out.table(header, map(_event_row, found), "No events.")
    return session.terminal.offer_more("--before", found[0].seq if len(found) == limit else None)


def _event_row(event: Event) -> tuple[str, ...]:
    facts = [
        str(event.data[key])
        for key in ("tool", "model", "key", "summary", "state", "reason", "error")
        if event.data.get(key)
    ]
    detail = " ".join([*facts, "" if event.payload is None else encode(event.payload)])
    time = f"{event.at.astimezone():%m-%d %H:%M:%S}"
    return time, event.run or "-", event.agent or "-", event.type, event.position or "-", brief(detail, 80)
