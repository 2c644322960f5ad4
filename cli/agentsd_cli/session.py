"""What every command shares: the project that it works on, the event loop, and how it fails."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, NoReturn, TypeAlias, TypeVar

import typer

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import well_formed
from agentsd_cli.garbage import collect_briefly
from agentsd_cli.terminal import Terminal, brief, fill_closed_streams

if TYPE_CHECKING:
    from agentsd.service.platform import Platform

_T = TypeVar("_T")

JsonFlag: TypeAlias = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and nothing else.")]
YesFlag: TypeAlias = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")]
Limit: TypeAlias = Annotated[int, typer.Option("--limit", "-n", min=1, max=10**9, help="The most to show.")]
Format: TypeAlias = Literal["text", "json", "github", "markdown"]

INTERRUPTED = 130
LOCAL = "local"


class Session:
    """The command line's options, and what the command has said of how its problems should be shown."""

    def __init__(self) -> None:
        fill_closed_streams()
        self.directory: Path | None = None
        self.environment: str | None = None
        self.server: str | None = None
        self.format: Format = "text"
        self.parting_hint: str | None = None

    @cached_property
    def terminal(self) -> Terminal:
        return Terminal()

    @cached_property
    def root(self) -> Path:
        """The folder given with -C, or else the nearest one, from here up, that holds a project."""
        if self.directory:
            return self.directory
        here = Path.cwd()
        marks = ("agents.d", "skills.d", "platform.yaml", ".platform")
        found = (folder for folder in (here, *here.parents) if any((folder / mark).exists() for mark in marks))
        return next(found, here)

    def call(
        self,
        work: Callable[[Platform], Awaitable[_T]],
        *,
        server: bool = False,
        local: bool = False,
        engine: str = "embedded",
    ) -> _T:
        """Open the project and do the work.

        With a server to manage, `work` gets a client, which has the same facades. `local` is for work that needs
        this machine's state, and so refuses that.
        """

        async def opened() -> _T:
            async with self._open(server=server, local=local or server, engine=engine) as platform:
                return await work(platform)

        return self.run(opened, server=server)

    def run(self, work: Callable[[], Awaitable[_T]], *, server: bool) -> _T:
        """Ctrl-C or SIGTERM cancels the work, and a second one ends the process at once. A `server` ends that way."""
        import asyncio
        import logging
        import os
        import signal

        import uvloop

        if server:
            collect_briefly()
        terminal = self.terminal
        logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s" if server else "%(levelname)s: %(message)s")
        logging.getLogger("agentsd").setLevel(logging.INFO if server else logging.WARNING)

        async def main() -> _T:
            task, loop = asyncio.current_task(), asyncio.get_running_loop()
            assert task

            def interrupt() -> None:
                if task.cancelling():
                    os._exit(INTERRUPTED)
                task.cancel()
                loop.call_later(
                    1,
                    logging.getLogger("agentsd.server").info if server else terminal.err.line,
                    "Letting the calls under way finish. Interrupt again to stop now.",
                )

            for number in (signal.SIGINT, signal.SIGTERM):
                loop.add_signal_handler(number, interrupt)
            return await work()

        try:
            return uvloop.run(main())
        except asyncio.CancelledError:
            if server:
                sys.exit(0)
            terminal.err.line(f"\nInterrupted. {self.parting_hint or ''}".rstrip(), "yellow")
            sys.exit(INTERRUPTED)

    def _open(self, *, server: bool, local: bool, engine: str) -> AbstractAsyncContextManager[Platform]:
        from agentsd.reconciler.project import Project
        from agentsd.service.servers import server_of

        project = Project(self.root, self.environment)
        url = server_of(project) if self.server is None else self.server
        if url in (None, LOCAL):
            from agentsd.service.platform import Platform

            return Platform.open(project, server=server, local=True, engine=engine)
        from agentsd.api.client import Client
        from agentsd.api.facades import LocalOnly

        if local:
            raise LocalOnly(str(url))
        return Client.open(self.server, root=self.root, env=self.environment)

    def fail(self, error: Exception) -> NoReturn:
        from agentsd.manifests.diagnostics import ProjectError
        from agentsd_cli.render.diagnostics import show_diagnostics

        diagnostics = error.diagnostics if isinstance(error, ProjectError) else []
        message = "the files have errors" if diagnostics else _explain(error)
        with suppress(OSError):  # the output itself may be what failed
            show_diagnostics(self, diagnostics)
            if not diagnostics:
                self.terminal.err.line(f"error: {message}", "red")
            if self.format == "json":
                details = {"valid": False, "diagnostics": diagnostics} if diagnostics else {}
                self.terminal.out.json({"error": message, **details})
        sys.exit(1)


def _explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def session_of(context: typer.Context, json: bool = False, output: Format = "text") -> Session:
    session: Session = context.obj
    session.format = "json" if json else output
    for argument in sys.argv[1:]:
        if well_formed(argument) != argument:
            raise InvalidInput(f"the argument '{brief(well_formed(argument))}' is not UTF-8 text")
    return session
