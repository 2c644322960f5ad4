"""Budgets: what has been used, what calls under way have reserved, and whether another call fits."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Literal, NamedTuple, TypeAlias

from agentsd.contracts.durations import format_duration
from agentsd.contracts.models import Quote, Usage
from agentsd.contracts.money import dollars
from agentsd.manifests.agent import Budget

Dimension: TypeAlias = Literal["usd", "tokens", "steps", "time"]
Cost: TypeAlias = Mapping[Dimension, float]

TOOL_CALL: Cost = {"steps": 1, "time": 0.001}


def model_cost(quote: Quote, output_tokens: int) -> Cost:
    usd = quote.input_usd + output_tokens * quote.usd_per_output_token
    return {"usd": usd, "tokens": quote.input_tokens + output_tokens, **TOOL_CALL}


class Account:
    """One dimension of one budget."""

    def __init__(self, agent: str, dimension: Dimension, limit: float, period: str) -> None:
        self.agent = agent
        self.dimension = dimension
        self.limit = limit
        self.period = period
        self.ceiling = limit
        """The part of the limit that this process may use. Others may hold the rest."""
        self.held_elsewhere = 0.0
        self.spent = 0.0
        self.calls = 0
        self.reserved = 0.0

    @property
    def free(self) -> float:
        return self.ceiling - self.spent - self.reserved

    @property
    def refusal(self) -> str:
        return exhausted(self.agent, self.dimension, self.limit, self.period)

    def reserve(self, amount: float) -> None:
        self.calls += 1
        self.reserved += amount

    def settle(self, reserved: float, spent: float) -> None:
        self.calls -= 1
        self.reserved = self.reserved - reserved if self.calls else 0.0
        self.spent += spent


def exhausted(agent: str, dimension: Dimension, limit: float, period: str = "for this run") -> str:
    amounts = {"usd": dollars(limit), "time": format_duration(limit)}
    amount = amounts.get(dimension, f"{limit:,.0f} {dimension}")
    kind, _, name = agent.rpartition("/")  # a Knowledge pays as Knowledge/NAME
    return f"the {kind.lower() or 'agent'} '{name}' has no room left in its budget of {amount} {period}"


class Fit(NamedTuple):
    """How a call fits. With no `blocker` it may start."""

    output_tokens: int
    blocker: Account | None = None
    may_clear: bool = False
    """Whether calls under way hold room that they may give back."""
    tightest: Account | None = None
    """The account that cut `output_tokens` below the quote."""


def fit(accounts: Iterable[Account], quote: Quote | None) -> Fit:
    """A model call that does not fit whole waits for those under way. Alone, it gets the room that is left."""
    output, tightest = quote.output_tokens if quote else 0, None
    least, most = (model_cost(quote, 0), model_cost(quote, output)) if quote else (TOOL_CALL, TOOL_CALL)
    for account in accounts:
        floor, top = least[account.dimension], most[account.dimension]
        if top <= max(account.free, 0):
            continue
        if account.calls or account.held_elsewhere > 0:
            return Fit(0, account, may_clear=True)
        room = math.floor((account.free - floor) / (top - floor) * quote.output_tokens) if quote and top > floor else 0
        if room < 1:
            return Fit(0, account)
        if room < output:
            output, tightest = room, account
    return Fit(output, tightest=tightest)


class Meter:
    """What one run has used, with the runs that it waits for. Each call counts for its callers too."""

    def __init__(self, agent: str, budget: Budget, caller: "Meter | None" = None) -> None:
        self.agent = agent
        self.budget = budget
        self._callers: tuple[Meter, ...] = (caller, *caller._callers) if caller else ()
        self.steps = 0
        self._tool_calls = 0
        self._models = Usage()
        self._accounts: list[Account] | None = None
        self._lost = Usage()

    @property
    def usage(self) -> Usage:
        return self._models + Usage(tool_calls=self._tool_calls)

    @property
    def charged(self) -> Cost:
        return {
            "usd": self._models.usd + self._lost.usd,
            "tokens": self._models.tokens + self._lost.tokens,
            "steps": self.steps,
        }

    def restore(self, usage: Usage, lost: Usage) -> None:
        """Count what was used before the run was loaded. `lost` is the model calls that gave no reply."""
        self._tool_calls, self._lost = usage.tool_calls, lost
        self._models = usage + Usage(tool_calls=-usage.tool_calls)
        self.steps = usage.tool_calls + usage.model_calls + lost.model_calls

    def accounts(self) -> Iterator[Account]:
        for meter in (self, *self._callers):
            if meter._accounts is None:
                limits: dict[Dimension, float | None] = {"usd": meter.budget.usd, "tokens": meter.budget.tokens}
                meter._accounts = [
                    Account(meter.agent, name, it, "for this run") for name, it in limits.items() if it is not None
                ]
                for account in meter._accounts:
                    account.spent = meter.charged[account.dimension]
            yield from meter._accounts

    def take_step(self, *, tool: bool) -> str | None:
        """Count a call, or say which budget forbids it."""
        for meter in (self, *self._callers):
            if meter.budget.steps is not None and meter.steps >= meter.budget.steps:
                return exhausted(meter.agent, "steps", meter.budget.steps)
        for meter in (self, *self._callers):
            meter.steps += 1
            meter._tool_calls += tool
        return None

    def return_tool_step(self) -> None:
        """For a call that was counted, and then not made."""
        for meter in (self, *self._callers):
            meter.steps -= 1
            meter._tool_calls -= 1

    def count(self, usage: Usage) -> None:
        for meter in (self, *self._callers):
            meter._models += usage
