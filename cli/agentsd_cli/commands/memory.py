"""Commands for what agents remember."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd.contracts.errors import AgentsdError, InvalidInput, NotFound
from agentsd.contracts.values import encode
from agentsd_cli.commands import items, transfer
from agentsd_cli.parameters import (
    AgentName,
)
from agentsd_cli.session import JsonFlag, YesFlag, session_of
from agentsd_cli.terminal import Terminal, ago, brief, counted

if TYPE_CHECKING:
    from agentsd.service.forgetting import Forgotten
    from agentsd.service.platform import Platform
    from agentsd.store.values import MemoryItem

app = typer.Typer()
memory = typer.Typer(help="What an agent remembers between runs.", no_args_is_help=True)
memory.add_typer(items.app)
memory.add_typer(transfer.of_memory)
app.add_typer(memory, name="memory", rich_help_panel="Look")

Key: TypeAlias = Annotated[str, typer.Argument(help="The key.")]
User: TypeAlias = Annotated[str | None, typer.Option("--user", help="The values that it keeps for this user.")]
Space: TypeAlias = Annotated[str | None, typer.Option("--space", help="The values of this shared space instead.")]

_PAGE, _PAGE_OF_LARGE_VALUES = 1000, 50


@memory.command(epilog="Example: platform memory get digest reported/docs")
def get(
    context: typer.Context, agent: AgentName, key: Key, user: User = None, space: Space = None, json: JsonFlag = False
) -> None:
    """Print a value."""
    session = session_of(context, json)
    value = session.call(lambda platform: platform.memory.get(agent, key, user=user, space=space))
    out = session.terminal.out
    out.data(value) if isinstance(value, str) and not json else out.json(value)


@memory.command(
    "set",
    epilog="""Example: platform memory set triage labels '["bug"]'""",
    context_settings={"ignore_unknown_options": True},
)
def set_value(
    context: typer.Context,
    agent: AgentName,
    key: Key,
    value: Annotated[str, typer.Argument(help="Read as JSON if it is JSON, and otherwise as text.")],
    text: Annotated[bool, typer.Option("--text", help="Keep the value as text, whatever it looks like.")] = False,
    ttl: Annotated[str | None, typer.Option(metavar="DURATION", help="Let it expire after this long.")] = None,
    user: User = None,
    space: Space = None,
    json: JsonFlag = False,
) -> None:
    """Save a value."""
    from agentsd_cli.inputs import loose

    session, saved = session_of(context, json), value if text else loose(value)
    session.call(lambda platform: platform.memory.set(agent, key, saved, user=user, space=space, ttl=ttl))
    session.terminal.out.json({"key": key, "value": saved}) if json else session.terminal.out.line(
        f"{key} = {brief(encode(saved))}"
    )


@memory.command(epilog="Example: platform memory delete digest reported/docs")
def delete(
    context: typer.Context, agent: AgentName, key: Key, user: User = None, space: Space = None, json: JsonFlag = False
) -> None:
    """Forget a value."""
    session = session_of(context, json)
    session.call(lambda platform: platform.memory.delete(agent, key, user=user, space=space))
    session.terminal.out.json({"deleted": key}) if json else session.terminal.out.line(f"Deleted {key}.")


@memory.command("list", epilog="Example: platform memory list digest")
def list_values(
    context: typer.Context,
    agent: AgentName,
    prefix: Annotated[str, typer.Argument(help="Only keys that start with this.")] = "",
    search: Annotated[str, typer.Option(metavar="WORDS", help="Only those whose key or value holds each word.")] = "",
    after: Annotated[str, typer.Option(metavar="KEY", help="Only keys that sort after this one.")] = "",
    limit: Annotated[int | None, typer.Option("--limit", "-n", min=1, help="The most to show.")] = None,
    user: User = None,
    space: Space = None,
    json: JsonFlag = False,
) -> None:
    """List an agent's keys and values."""
    session = session_of(context, json)

    async def pages(platform: Platform) -> list[MemoryItem]:
        page_of = partial(platform.memory.list, agent, prefix, user=user, space=space, search=search)
        found: list[MemoryItem] = []
        while room := min(_PAGE, limit - len(found)) if limit else _PAGE:
            last = found[-1].key if found else after
            try:
                page = await page_of(limit=room, after=last)
            except InvalidInput:
                page = await page_of(limit=min(room, _PAGE_OF_LARGE_VALUES), after=last)
            if not page:
                break
            found += page
        return found

    found, out = session.call(pages), session.terminal.out
    rows = (
        (it.key, ago(it.updated_at), ago(it.expires_at) if it.expires_at else "never", brief(encode(it.value), 80))
        for it in found
    )
    if json:
        return out.json(found)
    elsewhere = " What it keeps for a user is apart: add --user." * (user is None and space is None)
    out.table(("key", "updated", "expires", "value"), rows, f"No values.{elsewhere}")
    return session.terminal.offer_more("--after", found[-1].key if len(found) == limit else None)


@memory.command(epilog="Example: platform memory distil assistant")
def distil(context: typer.Context, agent: AgentName, json: JsonFlag = False) -> None:
    """Turn an agent's conversations into summaries and preferences now. It exits 1 if any is left."""
    session = session_of(context, json)
    with session.terminal.busy("Distilling"):
        done, terminal = session.call(lambda platform: platform.distillation.distil(agent)), session.terminal
    if json:
        terminal.out.json(done)
    else:
        summaries = f"{done.summaries:,} summar{'y' if done.summaries == 1 else 'ies'}"
        terminal.out.line(
            f"Distilled {counted(done.turns, 'turn')} into {summaries} and {counted(done.preferences, 'preference')}"
            + (f", which replace {done.replaced:,}." if done.replaced else ".")
        )
    if done.error:
        terminal.err.line(f"error: {counted(done.left, 'conversation')} could not be distilled: {done.error}", "red")
    raise typer.Exit(bool(done.error))


@memory.command("forget-user", epilog="Example: platform memory forget-user ann@example.com")
def forget_user(
    context: typer.Context,
    user: Annotated[str, typer.Argument(help="The user, exactly as their runs name them.")],
    yes: YesFlag = False,
    json: JsonFlag = False,
) -> None:
    """Erase a user from every agent: their runs, conversations, memory, schedules and files. It cannot be undone."""
    session = session_of(context, json)
    terminal = session.terminal

    async def work(platform: Platform) -> Forgotten:
        await confirm(terminal, yes, f"Cancel the runs of '{user}', and erase all that is kept of them, for good?")
        with terminal.busy("Erasing, and rewriting the store"):
            return await platform.memory.forget_user(user)

    gone = session.call(work)
    if json:
        return terminal.out.json(gone)
    counts = {"run": gone.runs, "event": gone.events, "value": gone.values, "item": gone.items}
    counts |= {"graph row": gone.graph, "schedule": gone.schedules}
    erased = ", ".join(counted(count, noun) for noun, count in counts.items() if count)
    terminal.out.line(f"Erased {erased}." if erased else f"Nothing was kept of a user named exactly '{user}'.")
    terminal.out.line(
        "Out of reach: backups, exports, pushed snapshots, and text that an agent copied to a shared place."
    )
    return terminal.out.lines((f"This copy of the store may hold their text: {copy}", "yellow") for copy in gone.copies)


async def confirm(terminal: Terminal, yes: bool, question: str) -> None:
    if not yes and not (terminal.interactive and await terminal.confirm(question)):
        raise AgentsdError("nothing was deleted" + ("" if terminal.interactive else "; add --yes"))


@app.command(rich_help_panel="Change", epilog="Example: platform prune old-agent")
def prune(
    context: typer.Context,
    agents: Annotated[list[str] | None, typer.Argument(help="Only these deleted agents.")] = None,
    yes: YesFlag = False,
    json: JsonFlag = False,
) -> None:
    """Delete the values, conversations, items and graphs of agents that no longer exist."""
    session = session_of(context, json)
    terminal = session.terminal

    async def work(platform: Platform) -> None:
        orphans = [it for it in await platform.memory.orphans() if not agents or it.agent in agents]
        if strangers := set(agents or ()) - {it.agent for it in orphans}:
            raise NotFound(f"'{min(strangers)}' is not a deleted agent that has memory")
        rows = ((it.agent, it.keys, it.threads, it.items, it.graph) for it in orphans)
        (terminal.err if json else terminal.out).table(
            ("agent", "keys", "threads", "items", "graph"), rows, "No memory is without an owner."
        )
        await confirm(terminal, yes or not orphans, "Delete this for good?")
        with session.terminal.busy("Deleting"):
            await platform.memory.prune([it.agent for it in orphans])
        if json:
            terminal.out.json(orphans)
        elif orphans:
            terminal.out.line("Deleted.", "green")

    session.call(work)
