"""Reserves a call's cost against every budget that binds its run, and settles it afterwards."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Quote, Usage
from agentsd.contracts.runs import SharedBudget
from agentsd.contracts.values import encode
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.pools import Pool, Pools
from agentsd.policy.budget import TOOL_CALL, Account, Cost, Dimension, Fit, Meter, fit, model_cost
from agentsd.store.documents import knowledge_of

_OF_TOOLS: tuple[Dimension, ...] = ("steps", "time")
_OF_MODELS: tuple[Dimension, ...] = ("usd", "tokens", *_OF_TOOLS)


class Reservation(NamedTuple):
    accounts: list[Account]
    pools: list[Pool]
    fit: Fit
    most: Cost
    least: Cost
    """What is charged at once, and stays charged if the process dies during the call."""
    began: float

    @property
    def at_least(self) -> dict[str, float]:
        """The usage of a model call that gives no reply."""
        return {"input_tokens": self.least["tokens"], "usd": self.least["usd"], "model_calls": 1}


class Spending:
    def __init__(
        self,
        run_id: str,
        meter: Meter,
        lineage: Sequence[str],
        inherited: Sequence[SharedBudget],
        caller: "Spending | None",
        pools: Pools,
        owner: str,
        record: Callable[[str, str | None, str], None],
    ) -> None:
        self._run_id = run_id
        self._meter = meter
        self._lineage = tuple(dict.fromkeys(lineage))
        self._inherited = inherited
        self._callers: tuple[Spending, ...] = (caller, *caller._callers) if caller else ()
        self._pools = pools
        self._owner = owner
        self._record = record
        self.shared = False
        """Whether background runs draw on this run's budget, which is then counted in the store as well."""

    def counts_tools(self, current: Deployment) -> bool:
        """Whether a tool call needs more than the run's own count of steps. By default it does not."""
        for spending in (self, *self._callers):
            if spending.shared or spending._inherited:
                return True
        return not current.meters_daily_calls.isdisjoint(self._lineage)

    async def reserve(self, current: Deployment, quote: Quote | None) -> Reservation:
        """For a model call or, with no quote, a tool call. Raises if a budget has no room for it."""
        awaited: Account | None = None
        try:
            while True:
                pools = list(self._pools_for(current, _OF_MODELS if quote else _OF_TOOLS))
                await self._pools.cover(pools, model_cost(quote, quote.output_tokens) if quote else TOOL_CALL)
                accounts = [*(self._meter.accounts() if quote else ()), *pools]
                found = fit(accounts, quote)
                if found.blocker is None:
                    break
                if not found.may_clear:
                    raise Failure(found.blocker.refusal, Fault.BUDGET)
                if awaited and not (awaited is found.blocker and awaited.calls):
                    self._pools.wake_next(awaited)
                await self._pools.await_room(awaited := found.blocker, pools)
        finally:
            if awaited:
                self._pools.wake_next(awaited)
        if refusal := self._meter.take_step(tool=quote is None):
            raise Failure(refusal, Fault.BUDGET)
        least, most = (
            (model_cost(quote, 0), model_cost(quote, found.output_tokens)) if quote else (TOOL_CALL, TOOL_CALL)
        )
        for account in accounts:
            account.reserve(most[account.dimension])
        self._charge(pools, least)
        return Reservation(accounts, pools, found, most, least, time.monotonic())

    def settle(self, reservation: Reservation, usage: Usage | None) -> None:
        """With no usage, the call was cut short, and its prompt counts as paid for."""
        spent = {**reservation.least, "time": time.monotonic() - reservation.began}
        if usage:
            spent |= {"usd": usage.usd, "tokens": usage.tokens}
            self._meter.count(usage)
        for account in reservation.accounts:
            account.settle(reservation.most[account.dimension], spent[account.dimension])
            self._pools.wake_next(account)
        self._charge(reservation.pools, {name: spent[name] - amount for name, amount in reservation.least.items()})

    async def left(self, current: Deployment) -> list[tuple[Dimension, float]]:
        """What remains of each budget that this run shares with others, such as its agent's day."""
        pools = list(self._pools_for(current, _OF_MODELS))
        return [(pool.dimension, left) for pool, left in zip(pools, await self._pools.left(pools), strict=True)]

    def share(self) -> list[SharedBudget]:
        """The budgets that a background run must keep within: this run's, and those of all that it runs for."""
        for spending in (self, *self._callers):
            if not spending.shared:
                spending.shared = True
                spending._record(events.BUDGET_SHARED, "", "{}")
                used = [(f"run:{spending._run_id} {name}", amount) for name, amount in spending._meter.charged.items()]
                spending._record(events.LIMIT_USED, None, encode({"owner": self._owner, "amounts": used}))
        return list(self._shared())

    def _shared(self) -> Iterator[SharedBudget]:
        for spending in (self, *self._callers):
            yield from spending._inherited
            if spending.shared:
                budget = spending._meter.budget
                yield SharedBudget(spending._run_id, spending._meter.agent, budget.usd, budget.tokens, budget.steps)

    def _pools_for(self, current: Deployment, dimensions: Sequence[Dimension]) -> Iterator[Pool]:
        day, revision = int(time.time() // 86400), current.revision
        for identity in self._lineage:
            name, knowledge = current.name(identity), knowledge_of(identity)
            if payer := revision.knowledge.get(knowledge) if knowledge else revision.agents.get(name):
                for dimension in dimensions:
                    if (limit := getattr(payer.daily_budget, dimension, None)) is not None:
                        yield self._pools.pool(
                            f"day:{day} {identity} {dimension}", name, dimension, limit, "for today (UTC)"
                        )
        for shared in self._shared():
            for dimension in dimensions:
                if (limit := getattr(shared, dimension, None)) is not None:
                    yield self._pools.pool(
                        f"run:{shared.run} {dimension}", shared.agent, dimension, limit, f"for the run {shared.run}"
                    )

    def _charge(self, pools: Sequence[Pool], cost: Cost) -> None:
        for pool in pools:
            pool.used = True
        if amounts := [(pool.counter, cost[pool.dimension]) for pool in pools if cost[pool.dimension]]:
            self._record(events.LIMIT_USED, None, encode({"owner": self._owner, "amounts": amounts}))
