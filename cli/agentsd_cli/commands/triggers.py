"""Commands for triggers, their deliveries, and events."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal, TypeAlias

import typer

from agentsd.contracts.errors import AgentsdError, InvalidInput
from agentsd.contracts.values import Json, parse
from agentsd_cli.parameters import (
    AnyAgent,
    Before,
    naming,
)
from agentsd_cli.session import JsonFlag, Limit, Session, session_of
from agentsd_cli.terminal import ago, brief

if TYPE_CHECKING:
    from agentsd.service.platform import Platform
    from agentsd.triggers.firing import Outcome

app = typer.Typer()
triggers = typer.Typer(help="The applied triggers, and the schedules that agents made.", no_args_is_help=True)
deliveries = typer.Typer(help="What reached the triggers: deliveries, events and ticks.", no_args_is_help=True)
app.add_typer(triggers, name="triggers", rich_help_panel="Run")
app.add_typer(deliveries, name="deliveries", rich_help_panel="Look")

Name: TypeAlias = Annotated[str, naming("Trigger", "The trigger.")]
DeliveryId: TypeAlias = Annotated[int, typer.Argument(metavar="ID", help="As `platform deliveries list` shows it.")]
_DATA = "As JSON. `-` reads it from standard input."


@triggers.command("list", epilog="Example: platform triggers list")
def list_triggers(context: typer.Context, agent: AnyAgent = None, json: JsonFlag = False) -> None:
    """List the triggers, with when each fires next."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.triggers.list(agent)), session.terminal.out
    rows = (
        (
            it.name,
            it.source,
            it.agent,
            it.skill or brief(it.message or "a message", 40),
            "paused" if it.paused else ago(it.next) if it.next else "-",
        )
        for it in found
    )
    out.json(found) if json else out.table(("trigger", "fires on", "agent", "runs", "next"), rows, "No triggers.")


@triggers.command("next", epilog="Example: platform triggers next morning --count 3")
def next_times(
    context: typer.Context,
    trigger: Name,
    start: Annotated[str | None, typer.Option("--from", metavar="ISO", help="Look from this time, not now.")] = None,
    count: Annotated[int, typer.Option("--count", "-n", min=1, max=10_000, help="How many times to show.")] = 5,
    json: JsonFlag = False,
) -> None:
    """Show when a schedule fires next, by the scheduler's own code."""
    session = session_of(context, json)
    try:
        since = datetime.fromisoformat(start) if start else None
    except ValueError:
        raise InvalidInput(f"--from takes a time such as 2030-01-31T09:00:00Z, not '{start}'") from None
    times, out = (
        session.call(lambda platform: platform.triggers.next_times(trigger, since, count)),
        session.terminal.out,
    )
    out.json(times) if json else out.lines((time.isoformat(), None) for time in times)


@triggers.command(epilog="Example: platform triggers pause morning")
def pause(context: typer.Context, trigger: Name, json: JsonFlag = False) -> None:
    """Start no runs for a trigger. Its ticks are dropped; its deliveries and events are kept, to be replayed."""
    session = session_of(context, json)
    _say_switched(session, trigger, True, session.call(lambda platform: platform.triggers.pause(trigger)))


@triggers.command(epilog="Example: platform triggers resume morning")
def resume(context: typer.Context, trigger: Name, json: JsonFlag = False) -> None:
    """Let a paused trigger fire again. Nothing from the pause is made up."""
    session = session_of(context, json)
    _say_switched(session, trigger, False, session.call(lambda platform: platform.triggers.resume(trigger)))


def _say_switched(session: Session, trigger: str, paused: bool, changed: bool) -> None:
    if session.format == "json":
        return session.terminal.out.json({"trigger": trigger, "paused": paused, "changed": changed})
    return session.terminal.out.line(
        f"{trigger} {'is' if changed else 'was already'} {'paused' if paused else 'active'}."
    )


@triggers.command(epilog="Example: platform triggers delete schedule:1a2b3c4d5e6f")
def delete(context: typer.Context, trigger: Name, json: JsonFlag = False) -> None:
    """Remove a schedule that an agent made."""
    session = session_of(context, json)
    session.call(lambda platform: platform.triggers.delete(trigger))
    session.terminal.out.json({"deleted": trigger}) if json else session.terminal.out.line(f"Deleted {trigger}.")


@triggers.command(epilog="Example: platform triggers fire new-issue - -H 'X-GitHub-Event: issues' < issue.json")
def fire(
    context: typer.Context,
    trigger: Name,
    data: Annotated[str | None, typer.Argument(help=f"A webhook's body or an event's data. {_DATA}")] = None,
    headers: Annotated[
        list[str] | None, typer.Option("--header", "-H", metavar="'NAME: VALUE'", help="A header of the delivery.")
    ] = None,
    json: JsonFlag = False,
) -> int:
    """Fire a trigger now, even if it is paused, and follow its run."""
    session, value = session_of(context, json), _read(data)
    if malformed := [header for header in headers or () if ":" not in header]:
        raise InvalidInput(f"--header takes 'NAME: VALUE', not '{malformed[0]}'")
    given = {name.strip(): text.strip() for name, _, text in (header.partition(":") for header in headers or ())}
    return _follow(session, lambda platform: platform.triggers.fire(trigger, value, given))


@deliveries.command("list", epilog="Example: platform deliveries list new-issue --status failed")
def list_deliveries(
    context: typer.Context,
    trigger: Annotated[str | None, naming("Trigger", "Only this trigger's.")] = None,
    status: Annotated[Literal["started", "skipped", "failed"] | None, typer.Option(help="Only these.")] = None,
    before: Before = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """List what reached the triggers, newest first, and what came of each."""
    session = session_of(context, json)
    found = session.call(
        lambda platform: platform.triggers.deliveries(trigger, status=status, limit=limit, before=before)
    )
    if json:
        return session.terminal.out.json(found)
    rows = ((it.id, ago(it.at), it.trigger, it.status, it.run or brief(it.reason or "", 80)) for it in found)
    session.terminal.out.table(("id", "when", "trigger", "status", "run or reason"), rows, "No deliveries.")
    return session.terminal.offer_more("--before", found[-1].id if len(found) == limit else None)


@deliveries.command(epilog="Example: platform deliveries show 1042")
def show(context: typer.Context, delivery: DeliveryId, json: JsonFlag = False) -> None:
    """Print a delivery, with all that its trigger's templates read as `event`."""
    session = session_of(context, json)
    found = session.call(lambda platform: platform.triggers.delivery(delivery))
    session.terminal.out.json(found)


@deliveries.command(epilog="Example: platform deliveries replay 1042")
def replay(context: typer.Context, delivery: DeliveryId, json: JsonFlag = False) -> int:
    """Offer a delivery to its trigger again, as that is now, and follow the run."""
    return _follow(session_of(context, json), lambda platform: platform.triggers.replay(delivery))


@app.command(rich_help_panel="Run", epilog="""Example: platform emit deploy.finished '{"version": "1.4"}'""")
def emit(
    context: typer.Context,
    channel: Annotated[str, typer.Argument(help="The channel.")],
    data: Annotated[str | None, typer.Argument(help=f"The event's data. {_DATA}")] = None,
    key: Annotated[str | None, typer.Option(help="A second event with the same key is dropped.")] = None,
    json: JsonFlag = False,
) -> None:
    """Send an event to the triggers that listen on a channel."""
    session, value = session_of(context, json), _read(data)
    sent, out = session.call(lambda platform: platform.triggers.emit(channel, value, key=key)), session.terminal.out
    if json:
        out.json(sent)
    elif sent.duplicate:
        out.line("An event with this key was sent before.")
    elif not sent.triggers:
        out.line(f"Sent, but no trigger listens on {channel}.", "yellow")
    else:
        out.line(
            f"Sent to {', '.join(sent.triggers)}." + " It waits for a server: `platform serve`." * (not sent.server)
        )


def _read(data: str | None) -> Json:
    return None if data is None else parse(sys.stdin.buffer.read() if data == "-" else data)


def _follow(session: Session, start: Callable[[Platform], Awaitable[Outcome]]) -> int:
    from agentsd_cli.attending import Attendant

    async def work(platform: Platform) -> int:
        outcome = await start(platform)
        if not outcome.run:
            raise AgentsdError(f"no run was started: {outcome.reason}")
        attendant = Attendant(session, platform)
        return attendant.report(await attendant.see_through(outcome.run))

    return session.call(work)
