"""Commands for what agents remember."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, TypeAlias

import typer

from agentsd.contracts.errors import AgentsdError, NotFound
from agentsd.contracts.values import encode
from agentsd_cli.commands import items
from agentsd_cli.session import JsonFlag, YesFlag, session_of
from agentsd_cli.terminal import ago, brief

if TYPE_CHECKING:
    from agentsd.service.platform import Platform
    from agentsd.store.values import MemoryItem

app = typer.Typer()
memory = typer.Typer(help="What an agent remembers between runs.", no_args_is_help=True)
memory.add_typer(items.app)
app.add_typer(memory, name="memory", rich_help_panel="Look")

Agent: TypeAlias = Annotated[str, typer.Argument(help="The agent.")]
Key: TypeAlias = Annotated[str, typer.Argument(help="The key.")]
User: TypeAlias = Annotated[str | None, typer.Option("--user", help="The values that it keeps for this user.")]
Space: TypeAlias = Annotated[str | None, typer.Option("--space", help="The values of this shared space instead.")]

_PAGE = 1000


@memory.command(epilog="Example: platform memory get digest reported/docs")
def get(
    context: typer.Context, agent: Agent, key: Key, user: User = None, space: Space = None, json: JsonFlag = False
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
    agent: Agent,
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
    context: typer.Context, agent: Agent, key: Key, user: User = None, space: Space = None, json: JsonFlag = False
) -> None:
    """Forget a value."""
    session = session_of(context, json)
    session.call(lambda platform: platform.memory.delete(agent, key, user=user, space=space))
    session.terminal.out.json({"deleted": key}) if json else session.terminal.out.line(f"Deleted {key}.")


@memory.command("list", epilog="Example: platform memory list digest")
def list_values(
    context: typer.Context,
    agent: Agent,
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
        found: list[MemoryItem] = []
        while room := min(_PAGE, limit - len(found)) if limit else _PAGE:
            last = found[-1].key if found else after
            page = await platform.memory.list(
                agent, prefix, user=user, space=space, search=search, limit=room, after=last
            )
            if not page:
                break
            found += page
        return found

    found, out = session.call(pages), session.terminal.out
    rows = (
        (it.key, ago(it.updated_at), ago(it.expires_at) if it.expires_at else "never", brief(encode(it.value), 80))
        for it in found
    )
    out.json(found) if json else out.table(("key", "updated", "expires", "value"), rows, "Nothing is remembered.")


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
        if orphans and not yes and not (terminal.interactive and await terminal.confirm("Delete this for good?")):
            raise AgentsdError("nothing was deleted" + ("" if terminal.interactive else "; add --yes"))
        await platform.memory.prune([it.agent for it in orphans])
        if json:
            terminal.out.json(orphans)
        elif orphans:
            terminal.out.line("Deleted.", "green")

    session.call(work)
