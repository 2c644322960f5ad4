"""Commands that start runs."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd_cli import completion
from agentsd_cli.parameters import (
    ActingFor,
    AgentName,
    RunId,
    Thread,
)
from agentsd_cli.session import LOCAL, JsonFlag, Session, session_of

if TYPE_CHECKING:
    from agentsd.contracts.runs import Run
    from agentsd.service.platform import Platform

app = typer.Typer()
_PANEL = "Run"


@app.command(rich_help_panel=_PANEL, epilog="Example: platform run triage --skill label-issue --input number=7")
def run(
    context: typer.Context,
    agent: AgentName,
    message: Annotated[str | None, typer.Argument(help="What to ask it. `-` reads standard input.")] = None,
    skill: Annotated[
        str | None,
        typer.Option("--skill", "-s", help="Run this skill, in place of a message.", autocompletion=completion.skills),
    ] = None,
    pairs: Annotated[
        list[str] | None,
        typer.Option("--input", "-i", metavar="K=V", help="An input of the skill.", autocompletion=completion.inputs),
    ] = None,
    file: Annotated[Path | None, typer.Option("--inputs", metavar="FILE", help="Inputs, as JSON or YAML.")] = None,
    thread: Thread = None,
    user: ActingFor = None,
    attach: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Text, an image or a PDF for its model.")
    ] = None,
    detach: Annotated[
        bool, typer.Option("--detach", "-d", help="Print the run's id, and let it go on by itself.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the calls that would change things, and make none.")
    ] = False,
    json: JsonFlag = False,
) -> int:
    """Run an agent of the applied revision. Exits with 3 if the run is left waiting."""
    from agentsd_cli.inputs import read_inputs

    session = session_of(context, json)
    if (pairs or file) and not skill:
        raise InvalidInput("inputs are for a skill; name one with --skill")
    text = sys.stdin.buffer.read().decode(errors="replace") if message == "-" else message

    async def work(platform: Platform) -> int:
        await _say_if_files_differ(session, platform)
        inputs = read_inputs(await platform.applied.inputs(skill), pairs or [], file) if skill else None
        started = await platform.runs.start(
            agent,
            text,
            skill=skill,
            inputs=inputs,
            thread=thread,
            user=user,
            attachments=attach or (),
            stream=not json,
            detached=detach,
            dry_run=dry_run,
        )
        return _leave(session, platform, started) if detach else await _attend(session, platform, started)

    return session.call(work)


@app.command(rich_help_panel=_PANEL, epilog="Example: platform rerun RUN")
def rerun(context: typer.Context, run: RunId, json: JsonFlag = False) -> int:
    """Start a run afresh on the applied revision. Unlike `resume`, this makes every call again."""
    session = session_of(context, json)

    async def work(platform: Platform) -> int:
        await _say_if_files_differ(session, platform)
        return await _attend(session, platform, await platform.runs.rerun(run, stream=not json))

    return session.call(work)


async def _attend(session: Session, platform: Platform, started: Run) -> int:
    from agentsd_cli.attending import Attendant

    attendant = Attendant(session, platform)
    return attendant.report(await attendant.see_through(started.id))


def _leave(session: Session, platform: Platform, started: Run) -> int:
    """With no server to take the run, a process of its own does."""
    import subprocess

    if not platform.served:
        place = ["-C", str(platform.project.root), "--env", platform.project.environment, "--server", LOCAL]
        command = [sys.executable, "-P", "-m", "agentsd_cli", *place, "resume", started.id, "--json"]
        quiet = subprocess.DEVNULL
        subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True)
    session.terminal.out.json(started) if session.format == "json" else session.terminal.out.line(started.id)
    return 0


@app.command(rich_help_panel=_PANEL, epilog="Example: platform chat assistant")
def chat(
    context: typer.Context, agent: AgentName, thread: Thread = None, user: ActingFor = None, json: JsonFlag = False
) -> int:
    """Talk with an agent, a line at a time. Ctrl-D ends the conversation. With --json, each reply is a run."""
    import secrets

    from agentsd_cli.attending import Attendant

    session = session_of(context, json)
    thread = thread or f"chat-{secrets.token_hex(4)}"

    async def work(platform: Platform) -> int:
        await platform.applied.agent(agent)
        await _say_if_files_differ(session, platform)
        session.terminal.err.line(f"Talking with {agent}. Ctrl-D ends it; --thread {thread} takes it up again.", "dim")
        code = 0
        while (message := await session.terminal.ask("> ")) not in (None, "/exit", "/quit"):
            if message:
                attendant = Attendant(session, platform)
                started = await platform.runs.start(agent, message, thread=thread, user=user, stream=not json)
                ended = await attendant.see_through(started.id)
                code = attendant.report(ended, quietly=True)
        return code

    return session.call(work)


async def _say_if_files_differ(session: Session, platform: Platform) -> None:
    files = await platform.applied.files()
    if files != "applied" and (number := (await platform.applied.fingerprint()).revision):
        how = "have errors" if files == "invalid" else "differ from it"
        session.terminal.err.line(
            f"note: this runs revision {number}, and the files {how}; see `platform plan`", "yellow"
        )
