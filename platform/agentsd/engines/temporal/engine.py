"""The server's side: the embedded engine's queues and turns, with the execution of each run left to a worker."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ANY_WORKER, SERVER
from agentsd.engines.deployments import Deployments
from agentsd.engines.embedded import EmbeddedEngine
from agentsd.engines.temporal.address import Address
from agentsd.engines.temporal.delegation import Delegation
from agentsd.engines.temporal.dispatcher import Dispatcher
from agentsd.engines.temporal.fleet import Fleet, Member
from agentsd.engines.temporal.loan import Loan
from agentsd.engines.temporal.visit import Visit
from agentsd.store.workers import BEATS, OnWorkers
from agentsd.supplies import Supplies

_log = logging.getLogger("agentsd.engine")


class TemporalEngine(EmbeddedEngine):
    has_workers = True

    def __init__(self, supplies: Supplies, deployments: Deployments, address: Address) -> None:
        super().__init__(supplies, deployments, frozenset({SERVER}))
        self._store.folder.lead_cluster()
        self._supplies = supplies
        self._address = address
        self.takeover = address.takeover
        self.queue = "agentsd-" + hashlib.sha256(self._store.folder.project_id().encode()).hexdigest()[:12]
        """The task queue. Projects that share a namespace never get each other's runs."""
        self.fleet = Fleet(self._store, address.takeover, self._take_back_from)
        self._visits: set[Visit] = set()
        self._down: set[str] = set()

    async def start(self) -> None:
        client = await self._address.client("agentsd server", self._supplies.secrets.setting, lazy=True)
        self.namespace = client.namespace
        self._dispatcher = Dispatcher(client, self.queue, self.takeover, self._report)
        await self.overlaps.load()
        lent = await self._store.ask(OnWorkers())
        self.fleet.recall()
        for run_id, worker in lent:
            if worker in self.fleet.members:
                delegation = self._execution(run_id)
                delegation.find_with(worker)
                self._take_on(delegation, None)
        self._in_background(self._watch())
        await self._recover()

    @contextmanager
    def visited_by(self, member: Member) -> Iterator[Visit]:
        visit = Visit(self._store, member, self._delegation)
        self._visits.add(visit)
        try:
            yield visit
        finally:
            visit.end()
            self._visits.remove(visit)

    async def drain(self, grace: float) -> None:
        """The workers let go of their runs once the calls under way have ended."""
        if not self.draining and self.fleet.members:
            self._supplies.record(events.SERVER_STOPPING, {})
        await super().drain(grace)

    def _execution(self, run_id: str) -> Delegation:
        return Delegation(run_id, self._services, Loan(self._lanes), self._start_offshoot, self._dispatcher.offer)

    def _delegation(self, run_id: str) -> Delegation | None:
        found = self._executions.get(run_id)
        return found if isinstance(found, Delegation) else None

    def _delegations(self) -> list[Delegation]:
        return [it for it in self._executions.values() if isinstance(it, Delegation)]

    def _has(self, run_id: str) -> bool:
        """A run that is between two workers has no owner for a moment."""
        return bool((found := self._delegation(run_id)) and not found.over and not found.done)

    def _take_back_from(self, worker: str) -> None:
        for delegation in self._delegations():
            if delegation.worker == worker:
                delegation.hand_back(None)
        self._poke.set()

    def _notice(self, rows: list[Row] | None) -> None:
        for row in rows or ():
            if delegation := self._delegation(row[2] or ""):
                delegation.follow(row)
        super()._notice(rows)
        for visit in self._visits if rows else ():
            visit.tell(rows or [])

    async def _watch(self) -> None:
        """Keep the leases, and say when runs have had no worker to go to for as long as a lease."""
        unserved: set[str] = set()
        while True:
            for _ in range(BEATS):
                await self.fleet.beat()
                for visit in self._visits:
                    visit.beat()
            wanted = {it.wanted_at for it in self._delegations() if it.wanted_at}
            before, unserved = unserved, {place for place in wanted if not self.fleet.serves(place)}
            for place in before:
                label = "" if place == ANY_WORKER else f" --label {place}"
                problem = f"runs wait, since none is connected; start `platform worker{label}`"
                self._report("workers" + (label and f" labelled {place}"), problem if place in unserved else None)

    def _report(self, name: str, problem: str | None) -> None:
        if bool(problem) != (name in self._down):
            self._down ^= {name}
            state, reason = ("down", problem) if problem else ("up", "runs go on")
            _log.log(logging.ERROR if problem else logging.INFO, "%s: %s", name, reason)
            self._supplies.record(events.ENGINE_HEALTH, {"name": name, "state": state, "reason": reason})
