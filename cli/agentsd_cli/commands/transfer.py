"""Commands that move what an agent has: to a file and back, to another agent, and to other machines."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd_cli import completion
from agentsd_cli.parameters import (
    AgentName,
    Overwrite,
)
from agentsd_cli.session import JsonFlag, Limit, session_of
from agentsd_cli.terminal import ago, counted

if TYPE_CHECKING:
    from agentsd.store.imports import Imported

app = typer.Typer()
of_memory = typer.Typer()
"""Its commands join those of `platform memory`."""
workspace = typer.Typer(help="Share an agent's files and memory through any shared folder.", no_args_is_help=True)
app.add_typer(workspace, name="workspace", rich_help_panel="Look after")

Replace: TypeAlias = Annotated[bool, typer.Option("--replace", help="First delete all that the agent remembers.")]
Folder: TypeAlias = Annotated[Path, typer.Argument(help="The shared folder: a mount, a synced folder, a checkout.")]
Whose: TypeAlias = Annotated[str | None, typer.Option("--user", help="This user's own files instead, with no memory.")]


def _outcome(done: Imported) -> str:
    parts = [f"{counted(done.written, 'record')} written", f"{done.unchanged:,} unchanged"]
    parts += [f"{done.removed:,} removed"] * bool(done.removed) + [f"{done.kept:,} kept as they are here"] * bool(
        done.kept
    )
    return f"Memory: {', '.join(parts)}."


@of_memory.command(epilog="Example: platform memory export assistant assistant.jsonl")
def export(
    context: typer.Context,
    agent: AgentName,
    file: Annotated[Path, typer.Argument(help="Where to write it.")],
    force: Overwrite = False,
    json: JsonFlag = False,
) -> None:
    """Write an agent's values, threads, items, graphs and shared spaces, for all its users, as JSON Lines."""
    session = session_of(context, json)
    with session.terminal.busy("Exporting"):
        done = session.call(lambda platform: platform.transfer.export_memory(agent, file, force=force), local=True)
    out = session.terminal.out
    spaces = f" It holds these shared spaces: {', '.join(done.spaces)}." if done.spaces else ""
    out.json(done) if json else out.line(f"Wrote {counted(done.records, 'record')} to {done.file}.{spaces}", "green")


@of_memory.command("import", epilog="Example: platform memory import assistant assistant.jsonl")
def import_(
    context: typer.Context,
    agent: AgentName,
    file: Annotated[Path, typer.Argument(help="A file that `platform memory export` wrote.")],
    replace: Replace = False,
    json: JsonFlag = False,
) -> None:
    """Add an export to an agent's memory, wholly or not at all. Where both have something, the newer stays."""
    session = session_of(context, json)
    with session.terminal.busy("Importing"):
        done = session.call(lambda platform: platform.transfer.import_memory(agent, file, replace=replace), local=True)
    session.terminal.out.json(done) if json else session.terminal.out.line(_outcome(done), "green")


@app.command(rich_help_panel="Change", epilog="Example: platform cp assistant assistant-next")
def cp(
    context: typer.Context,
    source: Annotated[
        str,
        typer.Argument(
            help="The agent to copy from. It may have been deleted.", autocompletion=completion.named("Agent")
        ),
    ],
    target: Annotated[str, typer.Argument(help="An agent that is applied.", autocompletion=completion.named("Agent"))],
    replace: Replace = False,
    json: JsonFlag = False,
) -> None:
    """Give an agent another's memory, and a copy of its timeline. No copied run can be resumed."""
    session = session_of(context, json)
    with session.terminal.busy("Copying"):
        done = session.call(lambda platform: platform.transfer.copy(source, target, replace=replace))
    out = session.terminal.out
    out.json(done) if json else out.line(f"{_outcome(done.memory)} Timeline: {counted(done.events, 'event')}.", "green")


@workspace.command(epilog="Example: platform workspace push assistant /mnt/team")
def push(
    context: typer.Context,
    agent: AgentName,
    folder: Folder,
    user: Whose = None,
    force: Annotated[bool, typer.Option("--force", help="Push though a newer snapshot was not pulled.")] = False,
    json: JsonFlag = False,
) -> None:
    """Add a snapshot of an agent's workspace and memory to the folder, unencrypted. A user's files need --user."""
    session = session_of(context, json)
    with session.terminal.busy("Pushing"):
        done = session.call(lambda it: it.transfer.push(agent, folder, user=user, force=force), local=True)
    terminal = session.terminal
    terminal.err.lines((f"Left out, as it is not a plain file of up to 10 MiB: {it}", "yellow") for it in done.left_out)
    if json:
        terminal.out.json(done)
    elif done.new:
        terminal.out.line(
            f"Pushed {done.snapshot}: {'' if user else 'the memory and '}{counted(done.files, 'file')}.", "green"
        )
    else:
        terminal.out.line(f"Nothing has changed since {done.snapshot}.")


@workspace.command(epilog="Example: platform workspace pull assistant /mnt/team")
def pull(
    context: typer.Context,
    agent: AgentName,
    folder: Folder,
    snapshot: Annotated[str | None, typer.Argument(help="Its id or number. By default, the latest.")] = None,
    user: Whose = None,
    force: Annotated[bool, typer.Option("--force", help="Overwrite what was changed here.")] = False,
    json: JsonFlag = False,
) -> None:
    """Take over what changed in a snapshot. If the same file or memory changed here too, it changes nothing."""
    session = session_of(context, json)
    with session.terminal.busy("Pulling"):
        done = session.call(lambda it: it.transfer.pull(agent, folder, snapshot, user=user, force=force), local=True)
    out = session.terminal.out
    if json:
        return out.json(done)
    for verb, paths in (("wrote", done.written), ("deleted", done.deleted), ("kept the change to", done.kept)):
        out.lines((f"  {verb} {path}", None) for path in paths)
    return out.line(f"Pulled {done.snapshot}." + (f" {_outcome(done.memory)}" if done.memory else ""), "green")


@workspace.command("list", epilog="Example: platform workspace list assistant /mnt/team")
def list_snapshots(
    context: typer.Context,
    agent: AgentName,
    folder: Folder,
    user: Whose = None,
    limit: Limit = 20,
    json: JsonFlag = False,
) -> None:
    """List an agent's snapshots in the folder, the newest first."""
    session = session_of(context, json)
    found = session.call(lambda it: it.transfer.snapshots(agent, folder, user=user, limit=limit), local=True)
    rows = (
        (
            it.id,
            ago(it.created_at) if it.created_at else "",
            it.by or "",
            "" if it.files is None else it.files,
            "incomplete" if not it.whole else "current" if it.current else "",
        )
        for it in found
    )
    out = session.terminal.out
    out.json(found) if json else out.table(("snapshot", "pushed", "by", "files", "state"), rows, "There are none.")
