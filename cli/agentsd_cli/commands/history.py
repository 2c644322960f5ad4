"""Commands that look back over revisions and grants."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from agentsd_cli.parameters import (
    Before,
)
from agentsd_cli.session import JsonFlag, Limit, session_of
from agentsd_cli.terminal import ago

if TYPE_CHECKING:
    from agentsd.service.platform import Platform
    from agentsd.store.revisions import RevisionRecord

app = typer.Typer()
_PANEL = "Change"


def commit_of(record: RevisionRecord) -> str:
    return f"{record.commit[:10]}{' (dirty)' * record.dirty}" if record.commit else "-"


@app.command(rich_help_panel=_PANEL, epilog="Example: platform history -n 5")
def history(context: typer.Context, before: Before = None, limit: Limit = 50, json: JsonFlag = False) -> None:
    """List the revisions, newest first."""
    session = session_of(context, json)
    records = session.call(lambda platform: platform.revisions.history(limit, before=before))
    if json:
        return session.terminal.out.json(records)
    rows = (
        (it.number, it.digest[:12], ago(it.applied_at), it.applied_by, commit_of(it), it.how, it.summary)
        for it in records
    )
    header = ("revision", "content", "when", "by", "commit", "how", "changes")
    session.terminal.out.table(header, rows, "Nothing has been applied.")
    return session.terminal.offer_more("--before", records[-1].number if len(records) == limit else None)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform show 3 --against 1")
def show(
    context: typer.Context,
    revision: Annotated[int | None, typer.Argument(help="By default, the applied one.")] = None,
    against: Annotated[int | None, typer.Option(help="Compare with this one, not the one before. 0 shows all.")] = None,
    json: JsonFlag = False,
) -> None:
    """Show a revision: where it came from, and what it changed."""
    from msgspec.structs import asdict

    from agentsd_cli.render.plan import difference_lines

    session = session_of(context, json)

    async def work(platform: Platform) -> None:
        number = (await platform.applied.fingerprint()).revision if revision is None else revision
        shown, out = await platform.revisions.show(number, against=against), session.terminal.out
        record, difference = shown.record, shown.difference
        if json:
            changed = {"changes": difference.changes, "permissions": difference.permissions}
            return out.json(asdict(record) | changed | {"manifests": shown.manifests})
        out.line(f"Revision {record.number} ({record.digest[:12]}): {record.how}", "bold")
        out.line(f"By {record.applied_by} at {record.applied_at:%Y-%m-%d %H:%M:%S} UTC. Commit: {commit_of(record)}\n")
        return out.lines(difference_lines(difference))

    session.call(work)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform audit --since 7d")
def audit(
    context: typer.Context,
    since: Annotated[str, typer.Option(metavar="DURATION", help="How long a rule must have gone unused.")] = "30d",
    json: JsonFlag = False,
) -> None:
    """Find unused grants, and ways from outside input to a write that nobody approves."""
    session = session_of(context, json)
    found, out = session.call(lambda platform: platform.revisions.audit(since=since)), session.terminal.out
    if json:
        return out.json(found)
    out.line(f"Rules that no call has used in the last {since}", "bold")
    rows = ((it.agent, it.rule, it.origin, ago(it.last_used) if it.last_used else "never") for it in found.unused)
    out.table(("agent", "rule", "from", "last used"), rows, "None.")
    out.line("\nWays from outside input to a write with no approval", "bold")
    ways: dict[tuple[str, str], list[str]] = {}
    for exposure in found.exposures:
        ways.setdefault((exposure.source, " → ".join(exposure.path[:-1])), []).append(exposure.tool)
    return out.table(("input", "way", "writes"), ((*way, ", ".join(tools)) for way, tools in ways.items()), "None.")
