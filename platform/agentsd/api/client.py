"""A server elsewhere, with the facades and methods of `Platform`."""

import os
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from agentsd.api.authoring import RemoteHost
from agentsd.api.checkout import RemoteApplied, RemoteRevisions
from agentsd.api.connection import Connection
from agentsd.api.facades import LocalOnly, Remote, RemoteRuns, RemoteWaits
from agentsd.api.table import OPERATIONS
from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.reconciler.project import Project
from agentsd.service.servers import server_of
from agentsd.service.shortcuts import Shortcuts
from agentsd.store.secrets import Secrets

if TYPE_CHECKING:
    from agentsd.service.platform import Platform as _Typed
else:
    _Typed = Shortcuts


class Client(_Typed):
    """What works only where the state is raises `LocalOnly`.

    Here it is typed as a `Platform`, since the commands take either. `agentsd.Client` is typed by `public.pyi`, which
    has only what a server offers.
    """

    served = True

    def __init__(self, connection: Connection, root: Path, environment: str | None) -> None:
        self.url = connection.url
        runs, applied = RemoteRuns(connection, "runs"), RemoteApplied(connection, root, environment)
        names = {operation.facade for operation in OPERATIONS}
        vars(self).update(
            {name: Remote(connection, name) for name in names},
            runs=runs,
            waits=RemoteWaits(connection, runs),
            applied=applied,
            host=RemoteHost(connection, applied),
            revisions=RemoteRevisions(connection, applied),
        )

    @classmethod
    @asynccontextmanager
    async def open(  # type: ignore[override]
        cls,
        url: str | None = None,
        *,
        token: str | None = None,
        root: str | os.PathLike[str] = ".",
        env: str | None = None,
    ) -> AsyncIterator[Self]:
        """By default the server is the one that the environment names, and the token is PLATFORM_TOKEN, from the
        environment or else the project's `.env`. `root` is the project that `plan` uploads."""
        project, chosen = Project(root, env), env or os.environ.get("PLATFORM_ENV") or None
        if url is None:
            url, chosen = server_of(project), project.environment
        if url is None:
            raise InvalidInput(f"give a server's address: the environment '{project.environment}' names none")
        token = Secrets(project.root / ".env").setting("PLATFORM_TOKEN") if token is None else token
        async with aclosing(Connection(url, token or "")) as connection:
            yield cls(connection, project.root, chosen)

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            from agentsd.service.platform import Platform

            if name in ("core", "project") or hasattr(Platform, name):
                raise LocalOnly(self.url, f"`{name}`")
            raise AttributeError(unknown("attribute", name, [it for it in dir(self) if not it.startswith("_")]))
