"""Commands for the built-in host, which drafts manifests, and for accepting its drafts."""

from __future__ import annotations

import shlex
import sys
from typing import TYPE_CHECKING, Annotated

import typer

from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd_cli import completion
from agentsd_cli.parameters import (
    Thread,
)
from agentsd_cli.session import JsonFlag, Session, session_of
from agentsd_cli.terminal import counted

if TYPE_CHECKING:
    from agentsd.service.authoring.drafts import Proposal
    from agentsd.service.platform import Platform

app = typer.Typer()
_PANEL = "Change"
_WATCHED = "A server watches these files, and may apply them as soon as they are written."


@app.command(rich_help_panel=_PANEL, epilog='Example: platform host "make an agent that checks my site each hour"')
def host(
    context: typer.Context,
    message: Annotated[
        str | None, typer.Argument(help="What you want. `-` reads standard input. With none, a conversation.")
    ] = None,
    thread: Thread = None,
    model: Annotated[
        str | None,
        typer.Option(
            help="A Model's name or a litellm id, in place of the default.", autocompletion=completion.named("Model")
        ),
    ] = None,
    manifests: Annotated[bool, typer.Option("--manifests", help="Only print the host's own manifests.")] = False,
    json: JsonFlag = False,
) -> int:
    """Have the built-in host draft agents, skills, triggers and tests. They become files only if you accept them."""
    import secrets

    session = session_of(context, json)
    terminal, thread = session.terminal, thread or f"host-{secrets.token_hex(4)}"
    text = sys.stdin.buffer.read().decode(errors="replace") if message == "-" else message
    if json and text is None and not manifests:
        raise InvalidInput("--json needs a message")

    async def work(platform: Platform) -> int:
        if manifests:
            files = await platform.host.manifests()
            listed = "\n".join(f"# {path}\n{content}" for path, content in files.items())
            terminal.out.json(files) if json else terminal.out.data(listed)
            return 0
        conversation = _Conversation(session, platform, thread, model)
        if text is not None:
            code = await conversation.say(text)
            if not json:
                terminal.err.line(f"`platform host --thread {shlex.quote(thread)}` goes on from here.", "dim")
            return code
        terminal.err.line(f"Talking with the host. Ctrl-D ends it; --thread {thread} takes it up again.", "dim")
        code = 0
        while (line := await terminal.ask("> ")) not in (None, "/exit", "/quit"):
            code = await conversation.say(line) if line else code
        return code

    return session.call(work)


class _Conversation:
    def __init__(self, session: Session, platform: Platform, thread: str, model: str | None) -> None:
        self._session = session
        self._platform = platform
        self._thread = thread
        self._model = model
        self._shown: str | None = None

    async def say(self, message: str) -> int:
        from agentsd.service.host import Chat
        from agentsd_cli.attending import WAITING, Attendant

        session, platform, json = self._session, self._platform, self._session.format == "json"
        attendant = Attendant(session, platform)
        started = (await platform.host.chat(message, thread=self._thread, model=self._model, wait=False)).run
        run = await attendant.see_through(started.id)
        proposal = await platform.host.drafts(self._thread)
        if json:
            session.terminal.out.json(Chat(self._thread, run.output, run, proposal if proposal.files else None))
            return {"succeeded": 0, "waiting": WAITING}.get(run.status, 1)
        code = attendant.report(run)
        if proposal.files and proposal.digest != self._shown:
            self._shown = proposal.digest
            await _review(session, platform, proposal)
        return code


@app.command(rich_help_panel=_PANEL, epilog="Example: platform drafts host-1a2b3c4d")
def drafts(
    context: typer.Context,
    thread: Annotated[str, typer.Argument(help="A conversation with the host.")],
    accept: Annotated[
        str | None, typer.Option(metavar="DIGEST", help="Write them, if they are the ones shown with this digest.")
    ] = None,
    watched: Annotated[
        bool, typer.Option("--watched", help="Accept even though a server with --watch may then apply them.")
    ] = False,
    discard: Annotated[bool, typer.Option("--discard", help="Drop them.")] = False,
    json: JsonFlag = False,
) -> None:
    """Show the files that the host has drafted, with their plan, and accept or discard them. This applies nothing."""
    from agentsd_cli.render.plan import plan_lines

    session = session_of(context, json)
    if accept is not None and discard:
        raise InvalidInput("choose either --accept or --discard")

    async def work(platform: Platform) -> None:
        host, out = platform.host, session.terminal.out
        proposal = await (host.drafts(thread) if accept is None else host.accept(thread, accept, watched=watched))
        if not proposal.files:
            raise NotFound(f"the thread '{thread}' has no drafts")
        if discard:
            await host.discard(thread)
        if json:
            out.json(proposal)
        elif discard:
            out.line(f"Discarded {counted(len(proposal.files), 'draft')}.")
        elif accept is not None and proposal.plan:
            out.lines(plan_lines(proposal.plan))
            _say_written(session, proposal)
        else:
            await _review(session, platform, proposal)

    session.call(work)


async def _review(session: Session, platform: Platform, proposal: Proposal) -> None:
    """Show the drafts and their plan and, on a terminal, ask whether to write them."""
    from agentsd_cli.render.diagnostics import show_diagnostics
    from agentsd_cli.render.plan import plan_lines

    terminal, colours = session.terminal, {"+": "green", "-": "red", "@": "dim"}
    for file in proposal.files:
        terminal.out.lines((line, colours.get(line[:1])) for line in ("", *file.diff.split("\n")))
    terminal.out.line()
    show_diagnostics(session, proposal.plan.warnings if proposal.plan else proposal.errors)
    if proposal.plan is None:
        return terminal.err.line("These drafts cannot be accepted until those errors are mended.", "yellow")
    terminal.out.lines(plan_lines(proposal.plan))
    if proposal.watched:
        terminal.err.line(_WATCHED, "yellow")
    if terminal.interactive:
        terminal.drop_typeahead()
        if await terminal.confirm(f"Write {counted(len(proposal.files), 'file')}?"):
            await platform.host.accept(proposal.thread, proposal.digest, watched=proposal.watched)
            return _say_written(session, proposal)
    command = f"platform drafts {shlex.quote(proposal.thread)} --accept {proposal.digest}"
    return terminal.err.line(f"Nothing was written. To accept them: {command}{' --watched' * proposal.watched}")


def _say_written(session: Session, proposal: Proposal) -> None:
    then = (
        "`platform status` says if the server applied them." if proposal.watched else "`platform apply` applies them."
    )
    session.terminal.out.line(f"Wrote {', '.join(it.path for it in proposal.files)}. {then}", "green")
