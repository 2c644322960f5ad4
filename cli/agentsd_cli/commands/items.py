"""Commands for the texts that agents remember."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli.parameters import (
    AgentName,
    cursor,
)
from agentsd_cli.session import JsonFlag, Limit, session_of
from agentsd_cli.terminal import ago, brief, counted

app = typer.Typer()
"""Its commands join those of `platform memory`."""

Kind: TypeAlias = Annotated[
    Literal["note", "turn", "summary", "preference"] | None, typer.Option(help="Only items of this kind.")
]
Owner: TypeAlias = Annotated[str | None, typer.Option(help="The user whose it is. By default, the agent's own.")]


@app.command(epilog="Example: platform memory items assistant --user ada --kind preference")
def items(
    context: typer.Context,
    agent: AgentName,
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    kind: Kind = None,
    thread: Annotated[str | None, typer.Option(help="Only this conversation's.")] = None,
    before: Annotated[str | None, cursor("CURSOR")] = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """List an agent's notes, turns, summaries and preferences, newest first."""
    session = session_of(context, json)
    page = session.call(
        lambda it: it.items.list(agent, user=user, kind=kind, thread=thread, before=before, limit=limit)
    )
    if json:
        return session.terminal.out.json(page)
    rows = ((it.id, it.kind, it.user or "", it.key or "", ago(it.at), brief(it.text, 80)) for it in page.items)
    session.terminal.out.table(("id", "kind", "user", "key", "when", "text"), rows, "Nothing is remembered.")
    return session.terminal.offer_more("--before", page.next)


@app.command(epilog="Example: platform memory search assistant 'where does she live?' --user ada")
def search(
    context: typer.Context,
    agent: AgentName,
    query: Annotated[str, typer.Argument(help="A question or some words.")],
    user: Annotated[str | None, typer.Option(help="Search as a run of this user would.")] = None,
    kind: Kind = None,
    limit: Limit = 10,
    json: JsonFlag = False,
) -> None:
    """Search an agent's notes, turns, summaries and preferences, as `memory.recall` does."""
    session = session_of(context, json)
    with session.terminal.busy("Searching"):
        found = session.call(lambda platform: platform.items.search(agent, query, user=user, kind=kind, limit=limit))
    if found.fallback:
        session.terminal.err.line(f"note: {found.fallback}", "yellow")
    rows = (
        (f"{it.score:.2f}", it.item.id, it.item.kind, ago(it.item.at), brief(it.item.text, 100)) for it in found.hits
    )
    out = session.terminal.out
    out.json(found) if json else out.table(("score", "id", "kind", "when", "text"), rows, "Nothing was found.")


@app.command(epilog="Example: platform memory remember assistant 'The office closes at six.' --everyone")
def remember(
    context: typer.Context,
    agent: AgentName,
    text: Annotated[str, typer.Argument(help="What to remember.")],
    key: Annotated[str | None, typer.Option(help="It replaces the note with this key.")] = None,
    user: Owner = None,
    everyone: Annotated[bool, typer.Option("--everyone", help="Let the runs of all users recall it.")] = False,
    json: JsonFlag = False,
) -> None:
    """Keep a note for `memory.recall` to find."""
    session = session_of(context, json)
    item_id = session.call(lambda it: it.items.remember(agent, text, key=key, user=user, everyone=everyone))
    out = session.terminal.out
    out.json({"id": item_id}) if json else out.line(f"Remembered as {item_id}.")


@app.command(epilog="Example: platform memory append assistant call-17 turns.json --user ada")
def append(
    context: typer.Context,
    agent: AgentName,
    thread: Annotated[str, typer.Argument(help="The conversation.")],
    file: Annotated[Path, typer.Argument(help="A JSON list of {text, speaker?, at?, key?}.")],
    user: Owner = None,
    json: JsonFlag = False,
) -> None:
    """Add the turns of a conversation that took place elsewhere."""
    import msgspec

    from agentsd.contracts.values import parse
    from agentsd.service.items import Turn

    session = session_of(context, json)
    try:
        turns = msgspec.convert(parse(file.read_bytes()), list[Turn])
    except (msgspec.ValidationError, InvalidInput) as error:
        raise InvalidInput(f"{file} is not a list of turns: {error}") from None
    ids, out = session.call(lambda it: it.items.append(agent, thread, turns, user=user)), session.terminal.out
    out.json(ids) if json else out.line(f"Added {counted(len(ids), 'turn')}.")


@app.command("delete-item", epilog="Example: platform memory delete-item assistant 4f0c2a9be17d03c85a61")
def delete_item(
    context: typer.Context,
    agent: AgentName,
    item_id: Annotated[str, typer.Argument(metavar="ID", help="As `platform memory items` shows it.")],
    json: JsonFlag = False,
) -> None:
    """Forget a note, a turn, a summary or a preference."""
    session = session_of(context, json)
    session.call(lambda platform: platform.items.delete(agent, item_id))
    session.terminal.out.json({"deleted": item_id}) if json else session.terminal.out.line(f"Deleted {item_id}.")
