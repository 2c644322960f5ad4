"""The Python API, and the one facade behind the command line and the server."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Self

from agentsd.contracts.errors import Conflict
from agentsd.reconciler.project import Project
from agentsd.service.agents import Agents
from agentsd.service.core import Core
from agentsd.service.memory import Memory
from agentsd.service.runs import Runs
from agentsd.service.servers import server_of
from agentsd.service.shortcuts import Shortcuts
from agentsd.service.waits import Waits

if TYPE_CHECKING:
    from agentsd.service.applied import Applied
    from agentsd.service.artifacts import Artifacts
    from agentsd.service.distillation import Distillation
    from agentsd.service.editor import Editor
    from agentsd.service.health import Health
    from agentsd.service.host import Host
    from agentsd.service.items import Items
    from agentsd.service.knowledge import KnowledgeBases
    from agentsd.service.logs import Logs
    from agentsd.service.reports import Reports
    from agentsd.service.revisions import Revisions
    from agentsd.service.secrets import SecretStore
    from agentsd.service.threads import Threads
    from agentsd.service.tokens import Tokens
    from agentsd.service.tools import Tools
    from agentsd.service.transfer import Transfer
    from agentsd.service.triggers import Triggers
    from agentsd.service.upkeep import Upkeep

GRACE = 20.0
"""How long the calls under way may take to end when a process is told to stop."""


class Platform(Shortcuts):
    """A project and its state. Any number of processes may have one project open at once."""

    def __init__(self, core: Core) -> None:
        self.core = core
        self.project = core.project
        self.runs = Runs(core)
        self.waits = Waits(core, self.runs)
        self.memory = Memory(core)
        self.agents = Agents(core, self.runs)

    @classmethod
    @asynccontextmanager
    async def open(
        cls,
        root: str | os.PathLike[str] | Project = ".",
        *,
        env: str | None = None,
        server: bool = False,
        local: bool = False,
        engine: str = "embedded",
    ) -> AsyncIterator[Self]:
        """Leaving waits for the runs that other runs started. Any others that are still going finish their current
        calls, and are left to be resumed.

        An environment that names a server is refused, unless `local` says that this is where that server's state is.
        A server's `engine` may be `temporal://HOST:PORT`.
        """
        project = root if isinstance(root, Project) else Project(root, env)
        if not local and (url := server_of(project)):
            raise Conflict(
                f"the environment '{project.environment}' is managed through {url}, so use `Client.open`; on that "
                "server's own machine, `local=True` opens its state"
            )
        core = Core(project, server=server, engine=engine)
        try:
            yield cls(core)
            await core.finish_offshoots()
        finally:
            await core.close(GRACE)

    @property
    def served(self) -> bool:
        """Whether a server in another process executes the runs."""
        return self.core.folder.in_use and self.core.store.served_elsewhere

    @cached_property
    def revisions(self) -> "Revisions":
        from agentsd.service.revisions import Revisions

        return Revisions(self.core)

    @cached_property
    def applied(self) -> "Applied":
        from agentsd.service.applied import Applied

        return Applied(self.core)

    @cached_property
    def logs(self) -> "Logs":
        from agentsd.service.logs import Logs

        return Logs(self.core)

    @cached_property
    def reports(self) -> "Reports":
        from agentsd.service.reports import Reports

        return Reports(self.core)

    @cached_property
    def upkeep(self) -> "Upkeep":
        from agentsd.service.upkeep import Upkeep

        return Upkeep(self.core)

    @cached_property
    def tokens(self) -> "Tokens":
        from agentsd.service.tokens import Tokens

        return Tokens(self.core)

    @cached_property
    def threads(self) -> "Threads":
        from agentsd.service.threads import Threads

        return Threads(self.core)

    @cached_property
    def triggers(self) -> "Triggers":
        from agentsd.service.triggers import Triggers

        return Triggers(self.core)

    @cached_property
    def tools(self) -> "Tools":
        from agentsd.service.tools import Tools

        return Tools(self.core)

    @cached_property
    def secrets(self) -> "SecretStore":
        from agentsd.service.secrets import SecretStore

        return SecretStore(self.core)

    @cached_property
    def artifacts(self) -> "Artifacts":
        from agentsd.service.artifacts import Artifacts

        return Artifacts(self.core)

    @cached_property
    def items(self) -> "Items":
        from agentsd.service.items import Items

        return Items(self.core)

    @cached_property
    def knowledge(self) -> "KnowledgeBases":
        from agentsd.service.knowledge import KnowledgeBases

        return KnowledgeBases(self.core)

    @cached_property
    def transfer(self) -> "Transfer":
        from agentsd.service.transfer import Transfer

        return Transfer(self.core)

    @cached_property
    def distillation(self) -> "Distillation":
        from agentsd.service.distillation import Distillation

        return Distillation(self.core)

    @cached_property
    def host(self) -> "Host":
        from agentsd.service.host import Host

        return Host(self.core)

    @cached_property
    def editor(self) -> "Editor":
        from agentsd.service.editor import Editor

        return Editor(self.core)

    @cached_property
    def health(self) -> "Health":
        from agentsd.service.health import Health

        return Health(self.core)
