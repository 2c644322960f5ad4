"""One run while this process executes it: its journal, its meter and its clock."""

import asyncio
import time
from collections.abc import Awaitable
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple, TypeVar

from msgspec.structs import replace

from agentsd.contracts import events, tracing
from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.runs import Heritage
from agentsd.contracts.values import Json, JsonObject, encode, well_formed
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.engines.journal.alarms import Alarms, OutOfTime
from agentsd.engines.journal.branches import Branches
from agentsd.engines.journal.flow import Flow
from agentsd.engines.journal.history import History
from agentsd.engines.journal.overlaps import Overlaps
from agentsd.engines.journal.pools import Pools
from agentsd.engines.journal.seats import Seat, thread_lane
from agentsd.engines.journal.spender import SideCalls, Traffic
from agentsd.engines.journal.spending import Spending
from agentsd.manifests.agent import Budget
from agentsd.policy.budget import Meter, exhausted
from agentsd.runtime.effects import Deadline, Failed
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.supplies import Supplies
from agentsd.tools.context import Caller
from agentsd.tools.plots import Plot

if TYPE_CHECKING:
    from agentsd.engines.mirror.files import WorkerFiles
    from agentsd.models.gateway import Gateway

_T = TypeVar("_T")


class Services(NamedTuple):
    """What all the runs of a process share."""

    supplies: Supplies
    store: Store
    deployments: Deployments
    secrets: Secrets
    pools: Pools
    alarms: Alarms
    traffic: Traffic
    overlaps: Overlaps
    quarantine: asyncio.Lock
    """Calls that were under way in several crashes take turns, so that the next one is blamed on its cause."""
    places: frozenset[str] | None
    """Where a cluster counts this process to be. None if there is no cluster, and every call is made here."""
    files: "WorkerFiles | None" = None
    """On a worker, what brings it the server's files."""

    @property
    def gateway(self) -> "Gateway":
        return self.supplies.gateway


class _Pen:
    """Writes one run's events. It stands apart so that a run's parts form no cycle for the collector to find."""

    def __init__(self, store: Store, root: str, run_id: str, identity: str) -> None:
        self._store = store
        self._root = root
        self._run_id = run_id
        self._identity = identity
        self._loop = asyncio.get_running_loop()

    def record(self, event_type: str, key: str | None, data: str | None = None, payload: str | None = None) -> None:
        self._store.append((time.time(), self._root, self._run_id, self._identity, event_type, key, data, payload))

    def log(self, position: str, data: JsonObject, text: str) -> None:
        def add() -> None:
            self.record(events.LOG, position, encode(data), encode(text))
            self._store.flush()

        with suppress(RuntimeError):  # a thread may outlive the loop
            self._loop.call_soon_threadsafe(add)


class ActiveRun:
    def __init__(
        self,
        history: History,
        deployment: Deployment,
        services: Services,
        branches: Branches,
        flow: Flow,
        seat: Seat,
        caller: "ActiveRun | None",
    ) -> None:
        self.history = history
        self.deployment = deployment
        self.services = services
        self.branches = branches
        self.flow = flow
        self.seat = seat
        self.threads: frozenset[str | None] = (caller.threads if caller else frozenset()) | {thread_lane(history)}
        origin = history.origin
        self.root: str = caller.root if caller else history.id
        self.lineage: tuple[str, ...] = (*(caller.lineage if caller else origin.callers), history.identity)
        pen = _Pen(services.store, self.root, history.id, history.identity)
        self.record = pen.record

        agent = deployment.revision.agents[origin.agent]
        budget, inherited = agent.budget, origin.budgets
        if raised := history.raised_budget:
            budget = Budget.model_validate(budget.model_dump() | raised)
            inherited = tuple(
                replace(it, **{name: raised[name] for name in raised if name != "time"}) for it in inherited
            )
        self.meter: Meter = Meter(origin.agent, budget, caller.meter if caller else None)
        self.meter.restore(history.usage, history.lost)
        self.spending: Spending = Spending(
            history.id,
            self.meter,
            self.lineage,
            inherited,
            caller.spending if caller else None,
            services.pools,
            services.store.folder.owner,
            self.record,
        )
        self.spending.shared = (events.BUDGET_SHARED, "") in history.noted
        self.caller = Caller(
            history.id,
            self.root,
            origin.agent,
            history.identity,
            origin.user,
            origin.thread,
            Plot.of(agent, history.identity, origin.user, self.root),
            deployment.territory,
            services.secrets,
            deployment.revision,
            origin.tools,
            pen.log,
        )
        self._began = branches.worked() - history.standing.worked - history.unrecorded_work
        self._time_up: tuple[float, Meter] = self._began + (budget.time or float("inf")), self.meter
        if caller and caller._time_up[0] < self._time_up[0]:
            self._time_up = caller._time_up

    @property
    def worked(self) -> float:
        return self.branches.worked() - self._began

    def elsewhere(self, tool: str | None) -> str | None:
        """The place for a call of this tool, or of a model, if that is not this process."""
        places = self.services.places
        return None if places is None or (place := self.deployment.place_of(tool)) in places else place

    async def move(self, place: str, key: str, deadline: Deadline | None) -> None:
        """Leave, for this call to be made in that place. The steps' timeouts stand still on the way."""
        if deadline:
            left = [it.at - self.services.store.clock() for it in deadline.chain()]
            self.record(events.CALL_MOVED, key, encode({"place": place, "time_left": left}))
        await self.branches.go_to(place)

    def arrive(self, key: str, deadline: Deadline | None) -> None:
        """Where a replay comes to a call that moved, the timeouts go on from where they stood."""
        if (left := self.history.moves.pop(key, None)) and deadline:
            for each, seconds in zip(deadline.chain(), left, strict=True):
                each.at = min(each.at, self.services.store.clock() + seconds)

    def trace(self, key: str) -> dict[str, str]:
        return tracing.outgoing(self.history.origin.trace, self.root, self.history.id, key)

    def spender(self, key: str) -> SideCalls:
        services = self.services
        return SideCalls(services.supplies, services.deployments, self.spending, self.record, key, self.trace(key))

    def heritage(self) -> Heritage:
        origin, budgets = self.history.origin, tuple(self.spending.share())
        callers = tuple(dict.fromkeys(self.lineage))
        return Heritage(
            user=origin.user, callers=callers, budgets=budgets, hops=origin.hops, told=origin.told, trace=origin.trace
        )

    def record_failure(
        self, event_type: str, key: str, message: str, fault: Fault, payload: Json = None, **facts: object
    ) -> Failed:
        failed = Failed(self.services.secrets.mask(well_formed(message)), fault)
        data = encode({**facts, "error": failed.message, "fault": fault})
        self.record(event_type, key, data, None if payload is None else self.services.secrets.encode(payload))
        self.services.store.flush()
        return failed

    def time_left(self, deadline: Deadline | None, own: float | None = None) -> float:
        """How long a call may take: the least of the run's budget, the step's timeout and the call's own."""
        left = self._time_up[0] - self.branches.worked()
        if deadline:
            left = min(left, deadline.nearest().at - self.services.store.clock())
        return left if own is None else min(left, own)

    def check_time(self, deadline: Deadline | None) -> None:
        if self.time_left(deadline) <= 0:
            raise Failure(*self.out_of_time(deadline))

    async def in_time(self, deadline: Deadline | None, waiting: Awaitable[_T]) -> _T:
        """Wait for something that is not a call, such as room in a budget, for as long as the run has."""
        try:
            return await self.services.alarms.within(self.time_left(deadline), waiting)
        except OutOfTime:
            raise Failure(*self.out_of_time(deadline)) from None

    def out_of_time(self, deadline: Deadline | None, own: float | None = None) -> tuple[str, Fault]:
        """Why time ran out."""
        at, meter = self._time_up
        if at - self.branches.worked() <= 0:
            return exhausted(meter.agent, "time", meter.budget.time or 0), Fault.BUDGET
        nearest = deadline.nearest() if deadline else None
        length = nearest.length if nearest and (own is None or nearest.at - self.services.store.clock() <= 0) else own
        return f"timed out after {format_duration(length or 0)}", Fault.TIMEOUT
