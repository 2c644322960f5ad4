"""One run while this process executes it: its journal, its meter and its clock."""

import asyncio
import time
from typing import NamedTuple

from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import Fault
from agentsd.contracts.values import encode, well_formed
from agentsd.engines.deployments import Deployment, Deployments
from agentsd.engines.embedded.alarms import Alarms
from agentsd.engines.embedded.branches import Branches
from agentsd.engines.embedded.history import History
from agentsd.manifests.agent import Budget
from agentsd.models.gateway import Gateway
from agentsd.policy.budget import Meter
from agentsd.runtime.effects import Deadline, Failed
from agentsd.store.secrets import Secrets
from agentsd.store.store import Store
from agentsd.tools.context import Caller


class Traffic:
    """The calls that are under way in this process. Once it is closed, no other starts."""

    def __init__(self) -> None:
        self.calls = 0
        self.closed = False
        self.alarms = Alarms()
        self.quarantine = asyncio.Lock()
        """Calls that were under way in several crashes take turns, so that the next one is blamed on its cause."""

    async def halt(self) -> None:
        """Stay here until the run is stopped."""
        await asyncio.get_running_loop().create_future()


class Services(NamedTuple):
    store: Store
    deployments: Deployments
    gateway: Gateway
    secrets: Secrets
    traffic: Traffic


class ActiveRun:
    def __init__(
        self,
        history: History,
        deployment: Deployment,
        services: Services,
        branches: Branches,
        caller: "ActiveRun | None",
    ) -> None:
        self.history = history
        self.deployment = deployment
        self.services = services
        self.branches = branches
        self.root: str = caller.root if caller else history.id
        self.lineage: tuple[str, ...] = (*caller.lineage, history.identity) if caller else (history.identity,)
        self._append = services.store.append

        origin = history.origin
        agent = deployment.revision.agents[origin.agent]
        budget = agent.budget
        if history.raised_budget:
            budget = Budget.model_validate(budget.model_dump() | history.raised_budget)
        self.meter: Meter = Meter(origin.agent, budget, caller.meter if caller else None)
        self.meter.restore(history.usage)
        self.caller = Caller(
            history.id,
            origin.agent,
            history.identity,
            origin.user,
            origin.thread,
            agent.workspace,
            deployment.territory,
            services.secrets,
            deployment.revision.toolsets,
        )
        self._began = branches.worked() - history.standing.worked
        self._time_up: tuple[float, Meter] = self._began + (budget.time or float("inf")), self.meter
        if caller and caller._time_up[0] < self._time_up[0]:
            self._time_up = caller._time_up

    @property
    def worked(self) -> float:
        return self.branches.worked() - self._began

    def record(self, event_type: str, key: str | None, data: str | None = None, payload: str | None = None) -> None:
        history = self.history
        self._append((time.time(), self.root, history.id, history.identity, event_type, key, data, payload))

    def record_failure(self, event_type: str, key: str, message: str, fault: Fault, **facts: str) -> Failed:
        failed = Failed(self.services.secrets.mask(well_formed(message)), fault)
        self.record(event_type, key, encode({**facts, "error": failed.message, "fault": fault}))
        self.services.store.flush()
        return failed

    def time_left(self, deadline: Deadline | None, own: float | None = None) -> float:
        """How long a call may take: the least of the run's budget, the step's timeout and the call's own."""
        left = self._time_up[0] - self.branches.worked()
        if deadline:
            left = min(left, deadline.nearest().at - time.monotonic())
        return left if own is None else min(left, own)

    def out_of_time(self, deadline: Deadline | None, own: float | None = None) -> tuple[str, Fault]:
        """Why time ran out."""
        at, meter = self._time_up
        if at - self.branches.worked() <= 0:
            return meter.exhausted(format_duration(meter.budget.time or 0)), Fault.BUDGET
        nearest = deadline.nearest() if deadline else None
        length = nearest.length if nearest and (own is None or nearest.at - time.monotonic() <= 0) else own
        return f"timed out after {format_duration(length or 0)}", Fault.TIMEOUT
