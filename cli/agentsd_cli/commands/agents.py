"""Commands that stop and start agents."""

from __future__ import annotations

from typing import TYPE_CHECKING

import typer

from agentsd_cli.parameters import (
    AgentName,
)
from agentsd_cli.session import JsonFlag, Session, session_of

if TYPE_CHECKING:
    from agentsd.service.agents import Switched
    from agentsd.service.platform import Platform

app = typer.Typer()
_PANEL = "Run"


@app.command(rich_help_panel=_PANEL, epilog="Example: platform stop triage")
def stop(context: typer.Context, agent: AgentName, json: JsonFlag = False) -> int:
    """Stop an agent: its runs pause after their current calls, deliveries queue, and ticks are skipped."""
    return _switch(session_of(context, json), agent, stop=True)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform start triage")
def start(context: typer.Context, agent: AgentName, json: JsonFlag = False) -> int:
    """Start an agent that was stopped. A server then goes on with its runs."""
    return _switch(session_of(context, json), agent, start=True)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform restart triage")
def restart(context: typer.Context, agent: AgentName, json: JsonFlag = False) -> int:
    """Stop an agent and start it again, which runs its `on_stop` and `on_start` skills."""
    return _switch(session_of(context, json), agent, stop=True, start=True)


def _switch(session: Session, agent: str, *, stop: bool = False, start: bool = False) -> int:
    async def work(platform: Platform) -> list[Switched]:
        actions = [platform.agents.stop] * stop + [platform.agents.start] * start
        return [await action(agent) for action in actions]

    outcomes, terminal = session.call(work), session.terminal
    if session.format == "json":
        terminal.out.json(outcomes if len(outcomes) > 1 else outcomes[0])
    for outcome in outcomes:
        if session.format != "json":
            terminal.out.line(
                f"{agent} {'is' if outcome.changed else 'was already'} {'stopped' if outcome.stopped else 'started'}."
            )
        if outcome.hook and outcome.hook.error:
            terminal.err.line(f"error: its skill {outcome.hook.skill} failed: {outcome.hook.error}", "red")
    return int(any(outcome.hook and outcome.hook.error for outcome in outcomes))
