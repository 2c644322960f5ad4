"""Model calls that no agent's budget covers, such as those that index a Knowledge."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from agentsd.contracts import events
from agentsd.contracts.models import ModelReply, ModelRequest, Quote, Usage
from agentsd.manifests.model import Model
from agentsd.supplies import Supplies

_T = TypeVar("_T")


class Unbudgeted:
    """A `Spender` that only puts each call's cost in the timeline, under the owner of what is searched."""

    def __init__(self, supplies: Supplies, owner: str) -> None:
        self._supplies = supplies
        self._owner = owner

    async def complete(self, models: Sequence[Model], request: ModelRequest) -> ModelReply:
        reply = await self._supplies.gateway.complete(models, request)
        self._record(reply.model, reply.usage)
        return reply

    async def spend(self, model: str, quote: Quote, call: Callable[[], Awaitable[tuple[_T, Usage]]]) -> _T:
        result, usage = await call()
        self._record(model, usage)
        return result

    def _record(self, model: str, usage: Usage) -> None:
        facts = {"model": model, "finish_reason": "stop", "usage": usage}
        self._supplies.record(events.MODEL_FINISHED, facts, agent=self._owner)
