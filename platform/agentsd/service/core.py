"""The wiring. Each part is built when it is first used, so a command pays only for what it does."""

import asyncio
import time
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from agentsd.contracts import events
from agentsd.contracts.errors import Conflict, InvalidInput, NotFound, Overloaded, unknown
from agentsd.engines.deployments import Deployment, Deployments, Site
from agentsd.engines.hosting import HOST
from agentsd.engines.temporal.address import Address
from agentsd.manifests.settings import DEFAULT_BACKLOG
from agentsd.reconciler.project import Project
from agentsd.store.folder import StateFolder
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.store.timeline import Timeline
from agentsd.store.vault import Vault
from agentsd.supplies import Spender, Supplies
from agentsd.tools.library import builtin_tools
from agentsd.tools.tool import Tool
from agentsd.tools.toolbox import ToolSources

if TYPE_CHECKING:
    from agentsd.engines.embedded import EmbeddedEngine
    from agentsd.models.gateway import Gateway

_T = TypeVar("_T")


class Core:
    def __init__(self, project: Project, *, server: bool, state: Path | None = None, engine: str = "embedded") -> None:
        """`state` is a folder to use in place of the environment's."""
        self._state = state
        self.project = project
        self.root = project.root
        self.secrets = Secrets(project.root / ".env", lambda: self.vault)
        self.sources = ToolSources(self)
        self._shared: dict[Callable[[Supplies], Any], Any] = {}
        self._server = server
        self._temporal = None if engine == "embedded" else Address.of(engine)
        if self._temporal and not server:
            raise InvalidInput("only a server takes an engine; other processes leave their runs to it")

    @cached_property
    def folder(self) -> StateFolder:
        return StateFolder(self._state or self.project.state)

    @cached_property
    def vault(self) -> Vault:
        return Vault(StateFolder(self.project.state), self.project.environment)

    @cached_property
    def gateway(self) -> "Gateway":
        from agentsd.models.gateway import Gateway

        return Gateway(self.secrets, on_health=lambda change: self.record(events.MODEL_HEALTH, change))

    @cached_property
    def store(self) -> Store:
        return Store(self.folder, server=self._server, fingerprints=self.secrets.fingerprints)

    @cached_property
    def deployments(self) -> Deployments:
        site = Site(self.root, self.project.states, self.secrets, builtin_tools(self), self.sources, self._host_tools)
        return Deployments(self.store, site)

    def _host_tools(self) -> tuple[Tool, ...]:
        from agentsd.service.authoring.tools import host_tools

        return host_tools(self)

    @cached_property
    def engine(self) -> "EmbeddedEngine":
        if self._temporal:
            from agentsd.engines.temporal.engine import TemporalEngine

            return TemporalEngine(self, self.deployments, self._temporal)
        from agentsd.engines.embedded import EmbeddedEngine

        return EmbeddedEngine(self, self.deployments)

    async def live(self) -> Deployment | None:
        """The applied revision. Looking for one makes no state."""
        if "store" not in self.__dict__ and not self.folder.in_use:
            return None
        live = self.deployments.known or await self.deployments.latest()
        if live and (theirs := live.record.environment) != self.project.environment:
            raise Conflict(
                f"the state in {self.folder.path} belongs to the environment '{theirs}', not to "
                f"'{self.project.environment}'; use --env {theirs}, or give each its own `state` in platform.yaml"
            )
        return live

    async def visible(self) -> Deployment | None:
        """The revision by which runs are shown. The host has runs before the first apply, and it is then empty."""
        if live := await self.live():
            return live
        if "store" not in self.__dict__:
            return None
        hosted = await self.store.ask(Timeline(1, HOST))
        return self.deployments.blank if hosted else None

    async def current(self) -> Deployment:
        """Like `visible`, but it raises where that gives None."""
        return await self.visible() or await self.applied()

    async def applied(self) -> Deployment:
        if live := await self.live():
            return live
        raise NotFound(f"nothing has been applied in {self.project.root} yet; run `platform apply`")

    async def identity(self, agent: str) -> str:
        """Where an agent's data is kept, even if the agent has been deleted."""
        live = await self.current()
        if agent != HOST and f"Agent/{agent}" not in live.identities:
            raise NotFound(unknown("agent", agent, live.revision.agents))
        return live.identity(agent)

    def record(self, event_type: str, data: object, payload: object = None, *, agent: str | None = None) -> None:
        text = None if payload is None else self.secrets.encode(payload)
        self.store.append((time.time(), None, None, agent, event_type, None, self.secrets.encode(data), text))
        self.store.flush()

    def shared(self, make: Callable[[Supplies], _T]) -> _T:
        if make not in self._shared:
            self._shared[make] = make(self)
        made: _T = self._shared[make]
        return made

    def background(self, identity: str, *, urgent: bool = False) -> Spender:
        return self.engine.background(identity, urgent=urgent)

    def check_backlog(self) -> None:
        """Refuse new work while too many runs are queued or working."""
        live = self.deployments.last
        if len(self.engine.active) >= (most := (live and live.revision.backlog) or DEFAULT_BACKLOG):
            raise Overloaded(f"{most:,} runs are queued or working, which is `limits.backlog`; try again shortly")

    async def finish_offshoots(self) -> None:
        """Wait for the runs that this process's runs started: those in the background, and `on_failure`."""
        while "engine" in self.__dict__ and self.engine.offshoots and not self._server:
            await asyncio.wait(self.engine.offshoots)

    async def close(self, grace: float) -> None:
        try:
            if "engine" in self.__dict__:
                await self.engine.drain(0 if self.engine.draining else grace)  # a server has had its grace
                self.engine.close()
            await self.sources.aclose()
            while self._shared:
                if aclose := getattr(self._shared.popitem()[1], "aclose", None):
                    await aclose()
            if "gateway" in self.__dict__:
                await self.gateway.aclose()
        finally:
            if "store" in self.__dict__:
                await self.store.close()
