"""Starts runs, takes over those that nobody is executing, and lets go of them in good order."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.contracts.runs import ENDED, Hook, Origin, Run, Task, new_run_id
from agentsd.contracts.waiting import wait_at_most
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.engines.hosting import HOST, HostDeployment
from agentsd.engines.journal.alarms import Alarms
from agentsd.engines.journal.branches import leave_forks
from agentsd.engines.journal.execution import Execution, queue
from agentsd.engines.journal.lanes import Lanes
from agentsd.engines.journal.overlaps import Overlaps
from agentsd.engines.journal.pools import Pools
from agentsd.engines.journal.read_ahead import ReadAhead
from agentsd.engines.journal.run import Services
from agentsd.engines.journal.spender import SideCalls, Traffic
from agentsd.engines.journal.spending import Spending
from agentsd.manifests.agent import Budget
from agentsd.policy.budget import Meter
from agentsd.store.runs import Claim
from agentsd.store.timeline import RunEvents
from agentsd.supplies import Supplies

if TYPE_CHECKING:
    from agentsd.engines.mirror.files import WorkerFiles

_STEERING = (events.WAIT_ANSWERED, events.RUN_CANCELLING)
_WORK_MAY_BE_DUE = frozenset(
    {events.WAIT_ANSWERED, events.RUN_WAITING, events.RUN_RELEASED, events.RUN_REOPENED, events.AGENT_STARTED}
)
_NOTABLE = _WORK_MAY_BE_DUE | {events.RUN_CANCELLING, events.RUN_QUEUED, events.AGENT_STOPPED}
_LONGEST_NAP = 5.0


class EmbeddedEngine:
    has_workers = False

    def __init__(self, supplies: Supplies, deployments: Deployments, places: frozenset[str] | None = None) -> None:
        store = self._store = supplies.store
        self.overlaps = Overlaps(store)
        self._services = Services(
            supplies,
            store,
            deployments,
            supplies.secrets,
            Pools(store),
            Alarms(store.clock),
            Traffic(),
            self.overlaps,
            asyncio.Lock(),
            places,
        )
        self._executions: dict[str, Execution] = {}
        self._lanes = Lanes(store.folder.path / "turns.lock")
        self._loading = asyncio.Lock()
        """Runs that are taken over load in their order, and a new turn on a thread queues behind them."""
        self._ahead = ReadAhead(store)
        self._poke = asyncio.Event()
        self._chores: set[asyncio.Task[None]] = set()
        self.draining = False
        self.active: dict[str, asyncio.Task[Run | None]] = {}
        """The runs in this process. Each task gives its run, once that is on disk, if it has ended."""
        self.offshoots: set[asyncio.Task[Run | None]] = set()
        """Those among them that other runs started, and that nobody is waiting for."""
        store.observe(self._notice)

    def borrow_files(self, files: "WorkerFiles") -> None:
        """For a worker, before its first run."""
        self._services = self._services._replace(files=files)

    def submit(
        self, deployment: Deployment, origin: Origin, task: Task, *, detached: bool = False, masked: str | None = None
    ) -> str:
        """Queue a run, to be executed here unless there is a server elsewhere. It is not on disk yet."""
        here = not (detached or self.draining or self._store.served_elsewhere)
        origin = replace(origin, owner=self._store.folder.owner if here else None)
        history = queue(self._services, deployment.identity(origin.agent), origin, task, masked=masked)
        if isinstance(deployment, HostDeployment):
            kept = deployment.revision.to_json()
            self._store.append(
                (history.created_at, history.id, history.id, HOST, events.HOST_MANIFESTS, None, None, kept)
            )
        if origin.key:
            self.overlaps.join(history.id, origin.key)
        if here:
            execution = self._execution(history.id)
            execution.histories[history.id] = history
            self._take_on(execution, deployment)
        else:
            self._store.flush()
        return history.id

    def background(self, identity: str, *, urgent: bool = False) -> SideCalls:
        """Spends an agent's or a Knowledge's daily budget outside any run."""
        services, name = self._services, new_run_id()

        def record(event_type: str, key: str | None, data: str) -> None:
            self._store.append((time.time(), None, None, identity, event_type, key, data, None))

        meter, owner = Meter(identity, Budget(), None), self._store.folder.owner
        spending = Spending(name, meter, (identity,), (), None, services.pools, owner, record)
        turn = None if urgent else services.traffic.quiet
        return SideCalls(services.supplies, services.deployments, spending, record, name, {}, turn)

    def run_hook(self, deployment: Deployment, agent: str, hook: Hook, failed: Run | None = None) -> str | None:
        """Queue the skill that an agent has for an occasion, if it has one, with the inputs that it declares."""
        skill = deployment.revision.agents[agent].hooks.get(hook)
        if skill is None:
            return None
        facts = {"run": failed.id, "error": failed.error, "skill": failed.skill or ""} if failed else {}
        inputs = {name: facts[name] for name in deployment.revision.skills[skill].inputs if name in facts}
        origin = Origin(agent=agent, revision=deployment.number, skill=skill, hook=hook)
        if failed:  # it acts for the failed run, so whatever bound that one binds it
            bound = self._executions[failed.id].histories[failed.id].origin
            origin = replace(
                origin,
                user=bound.user,
                thread=bound.thread,
                callers=bound.callers,
                depth=bound.depth,
                hops=bound.hops,
                told=bound.told,
                rehearsal=bound.rehearsal,
                trace=bound.trace,
            )
        return self._start_offshoot(deployment, origin, Task(inputs=inputs))

    def _start_offshoot(self, deployment: Deployment, origin: Origin, task: Task) -> str:
        run_id = self.submit(deployment, origin, task)
        if working := self.active.get(run_id):
            self.offshoots.add(working)
            working.add_done_callback(self.offshoots.discard)
        return run_id

    async def take_over(self, root: str | None = None) -> float | None:
        """Execute the runs that have work to do and no owner, or just one. Returns when the next wait ends."""
        if self.draining:
            return None
        claimed = await self._store.ask(Claim(self._store.folder.owner, root))
        for run_id in claimed.roots:
            if not self._has(run_id):
                self._take_on(self._execution(run_id), None)
                self._ahead.expect(run_id)
        return claimed.next_due

    async def start(self) -> None:
        """A server's first duty, before any new run, so that turns on a thread keep their order."""
        await self.overlaps.load()
        for worker in self._store.folder.workers():  # the last server was on Temporal
            self._store.folder.dismiss(worker)
        await self._recover()

    async def _recover(self) -> None:
        with suppress(StoreError):
            await self.take_over()

    async def serve(self) -> None:
        """Keep taking over whatever is due."""
        while True:
            self._poke.clear()
            began, due = time.monotonic(), None
            with suppress(StoreError):
                due = await self.take_over()
            await asyncio.sleep(min(time.monotonic() - began, 1))  # leave most of the writer's time to runs
            await wait_at_most(self._poke, min(_LONGEST_NAP, (due or float("inf")) - time.time()))

    async def drain(self, grace: float) -> None:
        """Start no more calls, give those under way time to end, and leave the runs for another process."""
        self.draining = True
        try:
            for execution in self._executions.values():
                execution.wind_down()
            if self.active:
                await asyncio.wait(self.active.values(), timeout=grace)
        finally:
            for execution in self._executions.values():
                execution.stop(events.RUN_RELEASED)
            for chore in self._chores:
                chore.cancel()
            if self.active:
                await asyncio.wait(self.active.values(), timeout=_LONGEST_NAP)

    def close(self) -> None:
        self._services.pools.close()
        if not self.active:
            self._lanes.close()

    def _execution(self, run_id: str) -> Execution:
        return Execution(run_id, self._services, self._lanes, self._start_offshoot)

    def _has(self, run_id: str) -> bool:
        """Whether a run that had no owner is in hand all the same."""
        return False

    def _take_on(self, execution: Execution, deployment: Deployment | None) -> asyncio.Task[Run | None]:
        """With no deployment, the run is loaded first."""
        if deployment is None:
            execution.hold_steering()
        self._executions[execution.root] = execution
        task = self.active[execution.root] = asyncio.create_task(self._execute(execution, deployment))
        return task

    async def _execute(self, execution: Execution, deployment: Deployment | None) -> Run | None:
        leave_forks()
        try:
            if deployment is None or execution.histories[execution.root].origin.thread is not None:
                async with self._loading:
                    deployment = deployment or await self._load(execution)
            await execution.run(deployment)
            history = execution.histories[execution.root]
            origin, status, times = history.origin, history.status, (history.created_at, execution.changed_at)
            run = Run.of(history.id, history.id, origin, status, history.standing, history.output, *times)
            if (
                execution.failed_here
                and not origin.hook
                and origin.tools is None
                and not (origin.tool or origin.read_only or run.dry_run)
            ):
                self.run_hook(deployment, origin.agent, "on_failure", run)
            await self._store.committed()
        finally:
            if self._executions.get(execution.root) is execution:
                del self._executions[execution.root], self.active[execution.root]
        return run if status in ENDED else None

    async def _load(self, execution: Execution) -> Deployment:
        rows = await execution.load(await self._ahead.take(execution.root))
        origin, deployments = execution.histories[execution.root].origin, self._services.deployments
        applied = await deployments.numbered(origin.revision) if origin.revision else deployments.blank
        if origin.agent != HOST:
            return applied
        kept = next(row[8] for row in rows if row[5] == events.HOST_MANIFESTS)
        return HostDeployment(kept or "", applied, deployments.site, self._store.folder.path)

    def _notice(self, rows: list[Row] | None) -> None:
        if rows is None:
            self._poke.set()
            if not self._store.server:  # a server holds the store, and misses nothing
                for execution in self._executions.values():
                    self._in_background(self._catch_up(execution))
            return
        for row in rows:
            if row[5] in _NOTABLE:
                self._react(row)

    def _react(self, row: Row) -> None:
        root, event_type = row[2] or "", row[5]
        if event_type in _STEERING and root in self._executions:
            self._executions[root].steer(row)
        if event_type == events.AGENT_STOPPED:
            for execution in self._executions.values():
                if (top := execution.histories.get(execution.root)) and top.identity == row[4] and not top.origin.hook:
                    execution.wind_down()
        if event_type in _WORK_MAY_BE_DUE or (event_type == events.RUN_QUEUED and root not in self._executions):
            self._poke.set()

    async def _catch_up(self, execution: Execution) -> None:
        with suppress(StoreError):
            self._notice(await self._store.ask(RunEvents(execution.root, execution.steered_to, _STEERING)))

    def _in_background(self, chore: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(chore)
        self._chores.add(task)
        task.add_done_callback(self._chores.discard)
