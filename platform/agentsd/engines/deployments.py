"""Applied revisions, loaded and ready to run, and which of them is the current one."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from weakref import WeakValueDictionary

from agentsd.compiler.catalog import Catalog
from agentsd.compiler.revision import Revision, resource_key
from agentsd.contracts import events
from agentsd.contracts.errors import Failure, NotFound
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ANY_WORKER, SERVER
from agentsd.contracts.tools import ToolSpec
from agentsd.runtime.program import Program
from agentsd.store.agents import StoppedAgents
from agentsd.store.revisions import GetRevision, RevisionRecord, StoredRevision
from agentsd.store.schedules import PausedTriggers
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.tools.gate import Authority, Gate
from agentsd.tools.library import BUILTIN_SPECS
from agentsd.tools.territory import Territory
from agentsd.tools.tool import Tool
from agentsd.tools.toolbox import Toolbox, ToolSources

_CHANGES = frozenset(
    {events.REVISION_APPLIED, events.AGENT_STARTED, events.AGENT_STOPPED, events.TRIGGER_PAUSED, events.TRIGGER_RESUMED}
)


class Site(NamedTuple):
    """What all the revisions of a project have in common on this machine."""

    root: Path
    states: tuple[Path, ...]
    """The state folder of each environment."""
    secrets: Secrets
    builtins: Iterable[Tool]
    sources: ToolSources
    host_tools: Callable[[], Iterable[Tool]]
    """Makes the tools that only the host has."""


class Deployment:
    def __init__(self, stored: StoredRevision, site: Site, state: Path, specs: Iterable[ToolSpec] = ()) -> None:
        """`specs` are those of the site's tools that are not in the standard library."""
        self.record = stored.record
        self.number = stored.record.number
        self.includes = stored.includes
        self.revision = self._read(stored.content)
        self.catalog = Catalog(self.revision, (*BUILTIN_SPECS, *specs))
        self.program = Program(self.catalog)
        self.toolbox = Toolbox(self.revision, site.builtins, site.sources)
        self.territory = Territory(site.root, state, site.states, stored.includes)
        self.identities = stored.identities
        self._names = {(key.partition("/")[0], kept): key.partition("/")[2] for key, kept in self.identities.items()}
        self._gates: dict[tuple[tuple[str, ...], str, int], Gate] = {}
        for name in self.revision.secret_names():
            with suppress(Failure):  # whatever needs the secret will say so
                site.secrets.get(name)

    def _read(self, content: str) -> Revision:
        return Revision.from_json(content)

    @property
    def callees(self) -> "Deployment":
        """The one on which the agents that its runs call are run."""
        return self

    def place_of(self, tool: str | None) -> str:
        """Where a cluster calls this tool or, with none, a model. Harnesses connect to the server."""
        if toolset := tool and self.revision.toolsets.get(tool.partition(".")[0]):
            return SERVER if toolset.remote else toolset.worker or ANY_WORKER
        return ANY_WORKER

    def authority(self, deployments: "Deployments") -> "Deployments":
        """Where its runs look for the current grants and budgets."""
        return deployments

    @cached_property
    def meters_daily_calls(self) -> frozenset[str]:
        """The identities of the agents whose daily budget counts steps or time."""
        budgets = {name: it.spec.get("daily_budget", {}) for name, it in self.revision.agents.resources.items()}
        return frozenset(self.identity(name) for name, budget in budgets.items() if budget.keys() & {"steps", "time"})

    def identity(self, name: str, kind: str = "Agent") -> str:
        return self.identities.get(resource_key(kind, name), name)

    def name(self, identity: str, kind: str = "Agent") -> str:
        return self._names.get((kind, identity), identity)

    def granted(self, agent: str) -> list[str]:
        return self.catalog.granted(agent)

    def gate(self, lineage: tuple[str, ...], tool: str, current: "Deployment") -> Gate:
        """The gate for the last of these identities, called by the others, under this revision and the current one."""
        key = lineage, tool, current.number
        if key not in self._gates:
            authorities = [
                Authority(name, deployment.revision.policy(name), deployment.number, is_caller=rank > 0)
                for deployment in dict.fromkeys((self, current))
                for rank, name in enumerate(map(deployment.name, reversed(lineage)))
            ]
            self._gates[key] = Gate(self.catalog[tool], lineage[-1], authorities)
        return self._gates[key]


class Deployments:
    def __init__(self, store: Store, site: Site) -> None:
        self._store = store
        self.site = site
        self._loaded: WeakValueDictionary[int, Deployment] = WeakValueDictionary()
        self._loading = asyncio.Lock()
        self.last: Deployment | None = None
        self._changes = 0
        self.known: Deployment | None = None
        """The current revision, unless there is reason to look again. The hot path reads this and awaits nothing."""
        self.stopped: frozenset[str] = frozenset()
        """The identities of the agents that are stopped. It is up to date whenever `known` is set."""
        self.paused: frozenset[str] = frozenset()
        """Likewise, the identities of the triggers that are paused."""
        self.on_change: list[Callable[[], None]] = []
        store.observe(self._notice)

    async def latest(self) -> Deployment | None:
        while self.known is None:
            async with self._loading:
                if self.known is None:
                    changes = self._changes
                    had = (self.last.number, self.last.record.digest) if self.last else None
                    stored = await self._store.ask(GetRevision(unless=had))
                    self.last = self._adopt(stored) if stored else self.last
                    self.stopped = await self._store.ask(StoppedAgents())
                    self.paused = await self._store.ask(PausedTriggers())
                    if self._changes == changes:
                        self.known = self.last
                        break
        return self.known

    async def current(self) -> Deployment:
        if deployment := self.known or await self.latest():
            return deployment
        raise NotFound("nothing has been applied yet; run `platform apply`")

    async def numbered(self, number: int, digest: str | None = None) -> Deployment:
        """With a hash, only the revision that has it will do."""
        async with self._loading:
            if (deployment := self._loaded.get(number)) and digest in (None, deployment.record.digest):
                return deployment
            stored = await self._store.ask(GetRevision(number))
            if not stored or digest not in (None, stored.record.digest):
                raise NotFound(f"revision {number} is no longer the one with the hash {digest}")
            return self._adopt(stored)

    @cached_property
    def blank(self) -> Deployment:
        """Revision 0, the empty project. Only the host runs beside it."""
        revision = Revision({})
        record = RevisionRecord(
            number=0,
            digest=revision.digest,
            project="",
            environment="",
            applied_at=datetime.fromtimestamp(0, UTC),
            applied_by="",
            how="",
            commit=None,
            committed_at=None,
            dirty=False,
            summary="",
        )
        return self._adopt(StoredRevision(record, {}, [], revision.to_json()))

    def _adopt(self, stored: StoredRevision) -> Deployment:
        deployment = self._loaded.get(stored.record.number)
        if deployment is None or deployment.record != stored.record:
            deployment = self._loaded[stored.record.number] = Deployment(stored, self.site, self._store.folder.path)
        return deployment

    def _notice(self, rows: list[Row] | None) -> None:
        if rows is None or any(row[5] in _CHANGES for row in rows):
            self.known = None
            self._changes += 1
            for callback in self.on_change:
                callback()
