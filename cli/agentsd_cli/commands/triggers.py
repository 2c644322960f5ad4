"""Commands for triggers, their deliveries, and events."""

from datetime import datetime
from typing import Annotated

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli.session import JsonFlag, session_of

app = typer.Typer()
triggers = typer.Typer(help="The applied triggers.", no_args_is_help=True)
app.add_typer(triggers, name="triggers", rich_help_panel="Run")


@triggers.command("next", epilog="Example: platform triggers next morning --count 3")
def next_times(
    context: typer.Context,
    trigger: Annotated[str, typer.Argument(help="The trigger.")],
    start: Annotated[str | None, typer.Option("--from", metavar="ISO", help="Look from this time, not now.")] = None,
    count: Annotated[int, typer.Option(min=1, max=10_000, help="How many times to show.")] = 5,
    json: JsonFlag = False,
) -> None:
    """Show when a schedule fires next, by the scheduler's own code."""
    session = session_of(context, json)
    try:
        since = datetime.fromisoformat(start) if start else None
    except ValueError:
        raise InvalidInput(f"--from takes a time such as 2030-01-31T09:00:00Z, not '{start}'") from None
    times, out = session.call(lambda platform: platform.applied.next_times(trigger, since, count)), session.terminal.out
    out.json(times) if json else out.lines((time.isoformat(), None) for time in times)
