"""The server's side: the embedded engine's queues and turns, with the execution of each run left to a worker."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.runs import SERVER
from agentsd.engines.deployments import Deployments
from agentsd.engines.embedded import EmbeddedEngine
from agentsd.engines.temporal.address import Address
from agentsd.engines.temporal.delegation import Delegation
from agentsd.engines.temporal.dispatcher import Dispatcher
from agentsd.engines.temporal.fleet import Fleet, Member
from agentsd.engines.temporal.loan import Loan
from agentsd.engines.temporal.outages import Outages
from agentsd.engines.temporal.visit import Visit
from agentsd.store.workers import OnWorkers
from agentsd.supplies import Supplies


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
        self._outages = Outages(supplies, self.fleet)

    async def start(self) -> None:
        client = await self._address.client("agentsd server", self._supplies.secrets.setting, lazy=True)
        self.namespace = client.namespace
        self._dispatcher = Dispatcher(client, self.queue, self.takeover, self._outages.note_temporal)
        await self.overlaps.load()
        lent = await self._store.ask(OnWorkers())
        self.fleet.recall()
        for run_id, worker in lent:
            if worker in self.fleet.members:
                delegation = self._execution(run_id)
                delegation.find_with(worker)
                self._take_on(delegation, None)
        self._in_background(self._watch())
        self._in_background(self._dispatcher.watch())
        await self._recover()

    @contextmanager
    def visited_by(self, member: Member) -> Iterator[Visit]:
        fingerprints = self._supplies.secrets.fingerprints
        visit = Visit(self._store, member, fingerprints, self._delegation, partial(self._note_taking, member))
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

    def _note_taking(self, member: Member, taking: bool) -> None:
        self.fleet.note(member, taking=taking)
        self._outages.note_workers()

    async def _watch(self) -> None:
        while True:
            await self.fleet.beat()
            for visit in self._visits:
                visit.beat()
            self._outages.beat(self._delegations())
