"""Commands that look at agents' conversations."""

from typing import Annotated

import typer

from agentsd.contracts.values import as_text
from agentsd_cli.parameters import AgentName, Before
from agentsd_cli.session import JsonFlag, Limit, session_of

app = typer.Typer()
threads = typer.Typer(help="An agent's conversations.", no_args_is_help=True)
app.add_typer(threads, name="threads", rich_help_panel="Look")


@threads.command("list", epilog="Example: platform threads list assistant --user ada")
def list_threads(
    context: typer.Context,
    agent: AgentName,
    user: Annotated[str | None, typer.Option(help="Only this user's.")] = None,
    before: Before = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """List an agent's conversations, the latest to be spoken in first."""
    session = session_of(context, json)
    found = session.call(lambda platform: platform.threads.list(agent, user=user, limit=limit, before=before))
    if json:
        return session.terminal.out.json(found)
    rows = ((it.thread, it.user or "-", it.runs, it.last_run) for it in found)
    session.terminal.out.table(("thread", "user", "runs", "last run"), rows, "No conversations.")
    return session.terminal.offer_more("--before", found[-1].last_seq if len(found) == limit else None)


@threads.command(epilog="Example: platform threads show assistant reports --user ada")
def show(
    context: typer.Context,
    agent: AgentName,
    thread: Annotated[str, typer.Argument(help="The conversation.")],
    user: Annotated[str | None, typer.Option(help="The user whose it is, if it has one.")] = None,
    before: Before = None,
    limit: Limit = 50,
    json: JsonFlag = False,
) -> None:
    """Print the latest turns of a conversation, oldest first. --json has the tools' calls and results too."""
    session = session_of(context, json)
    turns = session.call(lambda platform: platform.threads.get(agent, thread, user=user, limit=limit, before=before))
    out, speakers = session.terminal.out, {"user": user or "user", "assistant": agent}
    if json:
        return out.json(turns)
    for message in (message for turn in turns for message in turn.messages):
        if message["role"] in speakers and message.get("content"):
            out.line(f"{speakers[message['role']]}:", "bold")
            out.line("  " + as_text(message["content"]).replace("\n", "\n  "))
    return session.terminal.offer_more("--before", turns[0].seq if len(turns) == limit else None)
