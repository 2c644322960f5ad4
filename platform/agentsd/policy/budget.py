"""Counts what a run uses against its budget, and against those of the runs that called it."""

from agentsd.contracts.models import Usage
from agentsd.manifests.agent import Budget


class Meter:
    def __init__(self, agent: str, budget: Budget, caller: "Meter | None" = None) -> None:
        self.agent = agent
        self.budget = budget
        self._chain: tuple[Meter, ...] = (self, *caller._chain) if caller else (self,)
        self._models = Usage()
        self._tool_calls = 0
        self._steps = 0

    @property
    def usage(self) -> Usage:
        return self._models + Usage(tool_calls=self._tool_calls)

    def restore(self, usage: Usage) -> None:
        """Count what was used before the run was loaded."""
        self._tool_calls += usage.tool_calls
        self._models += usage + Usage(tool_calls=-usage.tool_calls)
        self._steps += usage.tool_calls + usage.model_calls

    def start_tool(self) -> str | None:
        """Count a tool call, or say which budget forbids it."""
        refusal = self._take_step()
        if refusal is None:
            for meter in self._chain:
                meter._tool_calls += 1
        return refusal

    def start_model(self) -> str | None:
        """Count a model call, or say which budget forbids it."""
        for meter in self._chain:
            if meter.budget.usd is not None and meter._models.usd >= meter.budget.usd:
                return meter.exhausted(f"${meter.budget.usd:g}")
            if meter.budget.tokens is not None and meter._models.tokens >= meter.budget.tokens:
                return meter.exhausted(f"{meter.budget.tokens:,} tokens")
        return self._take_step()

    def finish_model(self, usage: Usage) -> None:
        for meter in self._chain:
            meter._models += usage

    def exhausted(self, amount: str) -> str:
        return f"the agent '{self.agent}' has used its budget of {amount} for this run"

    def _take_step(self) -> str | None:
        for meter in self._chain:
            if meter.budget.steps is not None and meter._steps >= meter.budget.steps:
                return meter.exhausted(f"{meter.budget.steps:,} steps")
        for meter in self._chain:
            meter._steps += 1
        return None
