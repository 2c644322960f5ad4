"""Commands that look back at what runs did."""

from typing import Annotated

import typer

from agentsd.contracts.values import as_text
from agentsd_cli.parameters import (
    AnyAgent,
    RunId,
)
from agentsd_cli.session import JsonFlag, session_of

app = typer.Typer()
_PANEL = "Look"


@app.command(rich_help_panel=_PANEL, epilog="Example: platform trace 1a2b3c4d5e6f7a8b9c0d1e2f --full")
def trace(
    context: typer.Context,
    run: RunId,
    full: Annotated[bool, typer.Option("--full", help="Show prompts, arguments and results whole.")] = False,
    json: JsonFlag = False,
) -> None:
    """Show a run step by step, with its calls, waits, recoveries and sub-agents."""
    from agentsd_cli.render.trace import trace_lines

    session = session_of(context, json)
    top, out = session.call(lambda platform: platform.reports.trace(run)), session.terminal.out
    out.json(top) if json else out.lines(trace_lines(top, full))


@app.command(rich_help_panel=_PANEL, epilog="Example: platform stats triage --since 24h")
def stats(
    context: typer.Context,
    agent: AnyAgent = None,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far back to look.")] = "7d",
    json: JsonFlag = False,
) -> None:
    """Show runs by status, durations, tokens, cost, and how models and tools have fared."""
    from agentsd_cli.render.stats import show_stats

    session = session_of(context, json)
    with session.terminal.busy("Counting"):
        found, out = session.call(lambda platform: platform.reports.stats(agent, since=since)), session.terminal.out
    out.json(found) if json else show_stats(out, found, since)


@app.command(
    rich_help_panel=_PANEL, epilog='Example: platform sql "SELECT agent, sum(usd) FROM model_calls GROUP BY 1"'
)
def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(help="One SELECT, in DuckDB's dialect.")],
    limit: Annotated[int, typer.Option("--limit", "-n", min=1, max=1_000_000, help="The most rows.")] = 1000,
    timeout: Annotated[str, typer.Option(metavar="DURATION", help="How long it may take.")] = "30s",
    json: JsonFlag = False,
) -> None:
    """Query runs, calls and memory with SQL.

    The views are `runs`, `events`, `tool_calls`, `model_calls`, `memory`, `items`, `entities`, `relations` and
    `revisions`. They are read-only.
    """
    session = session_of(context, json)
    with session.terminal.busy("Querying"):
        table = session.call(lambda platform: platform.reports.sql(query, limit=limit, timeout=timeout))
    if json:
        session.terminal.out.json([dict(zip(table.columns, row, strict=True)) for row in table.rows])
    else:
        session.terminal.out.table(table.columns, (list(map(as_text, row)) for row in table.rows), "No rows.")
    if table.truncated:
        session.terminal.err.line(f"warning: there are more than these {limit:,} rows; raise --limit", "yellow")
