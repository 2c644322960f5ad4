"""Commands that change what is applied."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from agentsd.contracts.errors import AgentsdError
from agentsd_cli.commands.knowledge import index_after_apply
from agentsd_cli.session import JsonFlag, Session, YesFlag, session_of

if TYPE_CHECKING:
    from agentsd.reconciler.plan import Plan
    from agentsd.service.platform import Platform

app = typer.Typer()
_PANEL = "Change"

CHANGES = 2
WIDENS = 4


@app.command(rich_help_panel=_PANEL, epilog="Example: platform plan --against origin/main --fail-on widening")
def plan(
    context: typer.Context,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the plan, for `platform apply FILE`.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="GIT_REF", help="Compare with a commit, not the state.")
    ] = None,
    fail_on: Annotated[Literal["widening"] | None, typer.Option(help="Exit with 4 if permissions widen.")] = None,
    accept: Annotated[list[str] | None, typer.Option(metavar="DIGEST", help="Let this permission diff pass.")] = None,
    detailed_exitcode: Annotated[bool, typer.Option("--detailed-exitcode", help="Exit with 2 on changes.")] = False,
    output: Annotated[
        Literal["text", "markdown", "github"],
        typer.Option("--format", help="`markdown` is for a pull request's comment; `github` adds annotations."),
    ] = "text",
    json: JsonFlag = False,
) -> int:
    """Show what applying the files would change, and what each agent could newly do."""
    from agentsd_cli.render.diagnostics import show_diagnostics
    from agentsd_cli.render.plan import plan_lines, plan_markdown

    session = session_of(context, json, output)

    async def work(platform: Platform) -> Plan:
        made = await platform.plan(against=against)
        if out:
            out.write_text(await platform.revisions.saved(made), encoding="utf-8")
        return made

    with session.terminal.busy("Planning"):
        made, terminal = session.call(work), session.terminal
    show_diagnostics(session, made.warnings)
    if json:
        terminal.out.json(made.report())
    elif output == "markdown":
        terminal.out.data(plan_markdown(made))
    else:
        terminal.out.lines(plan_lines(made))
    if fail_on and made.widens and made.permissions_digest not in (accept or ()):
        other = "What was accepted is another diff. " if any(accept or ()) else ""
        terminal.err.line(
            f"error: the plan widens permissions. {other}Once reviewed: --accept {made.permissions_digest}", "red"
        )
        return WIDENS
    return CHANGES if detailed_exitcode and made.changes else 0


@app.command(rich_help_panel=_PANEL, epilog="Example: platform apply --yes")
def apply(
    context: typer.Context,
    planfile: Annotated[Path | None, typer.Argument(help="A plan saved by `platform plan --out`.")] = None,
    yes: YesFlag = False,
    force: Annotated[bool, typer.Option("--force", help="Apply even a commit older than the live one.")] = False,
    json: JsonFlag = False,
) -> None:
    """Show the plan, ask, and make it live as a new revision: wholly or not at all."""
    session = session_of(context, json)

    async def work(platform: Platform) -> None:
        revisions = platform.revisions
        with session.terminal.busy("Planning"):
            made = await (revisions.load(planfile.read_bytes()) if planfile else revisions.plan_exactly())
        await _review_and_apply(session, platform, made, yes or bool(planfile), force)

    session.call(work)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform rollback 3")
def rollback(
    context: typer.Context,
    revision: Annotated[int, typer.Argument(help="The revision to go back to.")],
    yes: YesFlag = False,
    json: JsonFlag = False,
) -> None:
    """Apply a new revision with the content of an earlier one. The files are left as they are."""
    session = session_of(context, json)

    async def work(platform: Platform) -> None:
        await _review_and_apply(session, platform, await platform.revisions.plan_rollback(revision), yes, False)

    session.call(work)


async def _review_and_apply(session: Session, platform: Platform, made: Plan, agreed: bool, force: bool) -> None:
    from agentsd_cli.render.diagnostics import show_diagnostics
    from agentsd_cli.render.plan import plan_lines

    terminal, json = session.terminal, session.format == "json"
    show_diagnostics(session, made.warnings)
    if not (json and agreed):
        (terminal.err if json else terminal.out).lines(plan_lines(made))
    if made.changes and not agreed:
        if not terminal.interactive:
            raise AgentsdError("nothing was changed: there is no terminal to ask on, so add --yes")
        if not await terminal.confirm("Apply this?"):
            raise AgentsdError("nothing was changed")
    with session.terminal.busy("Applying"):
        record = await platform.apply(made, force=force)
    await index_after_apply(session, platform)
    if json:
        terminal.out.json({"applied": bool(record), "revision": record.number if record else made.base} | made.report())
    elif record:
        terminal.out.line(f"Applied revision {record.number} ({record.digest[:12]}).", "green")
