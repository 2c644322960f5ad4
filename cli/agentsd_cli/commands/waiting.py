"""Commands for runs that wait, failed or should stop."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd_cli.parameters import (
    AnyAgent,
    RunId,
    WaitingRun,
    cursor,
)
from agentsd_cli.session import JsonFlag, Session, session_of
from agentsd_cli.terminal import ago

if TYPE_CHECKING:
    from agentsd.contracts.runs import Run
    from agentsd.service.platform import Platform
    from agentsd.service.waits import Choice, OnEvent

app = typer.Typer()
_PANEL = "Run"

Call: TypeAlias = Annotated[str | None, typer.Option(metavar="ID", help="Which call, if the run waits on several.")]
Every: TypeAlias = Annotated[bool, typer.Option("--all", help="Every call that the run waits on now.")]


def _follow(session: Session, run: str, action: Callable[[Platform, OnEvent], Awaitable[Run]]) -> int:
    from agentsd_cli.attending import Attendant

    async def work(platform: Platform) -> int:
        attendant = Attendant(session, platform)
        attendant.expect(run)
        return attendant.report(await attendant.settle(await action(platform, attendant.progress)))

    return session.call(work)


def _decide(session: Session, run: str, decision: Choice, text: str | None, call: str | None, every: bool) -> int:
    return _follow(
        session,
        run,
        lambda platform, shown: platform.waits.decide(run, decision, text=text, call=call, every=every, on_event=shown),
    )


@app.command(rich_help_panel=_PANEL, epilog="Example: platform approvals")
def approvals(
    context: typer.Context,
    agent: AnyAgent = None,
    after: Annotated[int | None, cursor("CURSOR")] = None,
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="The most to show.")] = None,
    json: JsonFlag = False,
) -> None:
    """List what waits for a person, with the exact arguments of each call."""
    from agentsd_cli.render.progress import describe_wait, next_commands

    session = session_of(context, json)
    waits = session.call(lambda platform: platform.waits.list(agent, limit=limit, after=after or 0))
    out = session.terminal.out
    if json:
        return out.json(waits)
    for wait in waits:
        out.line(describe_wait(wait), "yellow")
        out.line(f"  Asked {ago(wait.since)}" + (f"; expires {ago(wait.until)}" if wait.until else ""), "dim")
        out.line(f"  {next_commands(wait, several=True)}\n")
    session.terminal.offer_more("--after", waits[-1].id if len(waits) == limit else None)
    return None if waits else out.line("Nothing is waiting for a person.", "dim")


@app.command(rich_help_panel=_PANEL, epilog="Example: platform approve RUN")
def approve(
    context: typer.Context, run: WaitingRun, call: Call = None, every: Every = False, json: JsonFlag = False
) -> int:
    """Approve the call that a run waits on, and follow the run to its end."""
    return _decide(session_of(context, json), run, "approve", None, call, every)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform reject RUN --reason 'wrong channel'")
def reject(
    context: typer.Context,
    run: WaitingRun,
    reason: Annotated[str | None, typer.Option(help="Why. A model that asked for the call is told.")] = None,
    call: Call = None,
    every: Every = False,
    json: JsonFlag = False,
) -> None:
    """Refuse the call or the question that a run waits on. It exits with 0 whatever becomes of the run."""
    _decide(session_of(context, json), run, "reject", reason, call, every)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform answer RUN 'next Friday'")
def answer(
    context: typer.Context,
    run: WaitingRun,
    text: Annotated[str, typer.Argument(help="The answer.")],
    call: Call = None,
    json: JsonFlag = False,
) -> int:
    """Answer a run's question, and follow the run to its end."""
    return _decide(session_of(context, json), run, "answer", text, call, False)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform resume RUN --budget usd=2")
def resume(
    context: typer.Context,
    run: RunId,
    retry: Annotated[bool, typer.Option("--retry", help="Make the call whose outcome is unknown again.")] = False,
    skip: Annotated[bool, typer.Option("--skip", help="Go on without it: its step counts as skipped.")] = False,
    budget: Annotated[
        list[str] | None, typer.Option(metavar="K=V", help="A new total for a run that used up its budget.")
    ] = None,
    call: Call = None,
    every: Every = False,
    json: JsonFlag = False,
) -> int:
    """Go on with a run that was interrupted or failed. No call that has finished is made again."""
    from agentsd_cli.inputs import loose

    raised = {name: loose(amount) for name, _, amount in (pair.partition("=") for pair in budget or ())}
    return _follow(
        session_of(context, json),
        run,
        lambda platform, shown: platform.waits.resume(
            run, retry=retry, skip=skip, call=call, every=every, budget=raised or None, on_event=shown
        ),
    )


@app.command(rich_help_panel=_PANEL, epilog="Example: platform cancel RUN")
def cancel(context: typer.Context, run: RunId, json: JsonFlag = False) -> None:
    """End a run, with the runs that it called."""
    session = session_of(context, json)
    ended = session.call(lambda platform: platform.runs.cancel(run))
    session.terminal.out.json(ended) if json else session.terminal.out.line(f"run {ended.id} {ended.status}")
