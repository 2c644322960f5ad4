"""Model calls that are not a step of their own: those of a tool, and those made in the background."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from typing import TypeVar

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelReply, ModelRequest, Quote, Usage
from agentsd.contracts.values import encode
from agentsd.engines.deployments import Deployments
from agentsd.engines.journal.spending import Reservation, Spending
from agentsd.manifests.model import Model
from agentsd.supplies import Supplies

_T = TypeVar("_T")


class Traffic:
    """The model calls that runs are waiting for."""

    def __init__(self) -> None:
        self._calls = 0
        self._quiet = asyncio.Event()

    @contextmanager
    def calling(self) -> Iterator[None]:
        self._calls += 1
        try:
            yield
        finally:
            self._calls -= 1
            if not self._calls:
                self._quiet.set()

    async def quiet(self) -> None:
        while self._calls:
            self._quiet.clear()
            await self._quiet.wait()


class SideCalls:
    """The one implementation of `Spender`. Its calls are on record for their cost, and are never replayed."""

    def __init__(
        self,
        supplies: Supplies,
        deployments: Deployments,
        spending: Spending,
        record: Callable[[str, str | None, str], None],
        key: str,
        headers: Mapping[str, str],
        turn: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        self._supplies = supplies
        self._deployments = deployments
        self._spending = spending
        self._record = record
        self._keys = (f"{key}~model{number}" for number in count(1))
        self._headers = dict(headers)
        self._turn = turn

    async def complete(self, models: Sequence[Model], request: ModelRequest) -> ModelReply:
        gateway = self._supplies.gateway

        async def call(reservation: Reservation) -> tuple[ModelReply, Usage]:
            room = reservation.fit.output_tokens if reservation.fit.tightest else None
            reply = await gateway.complete(models, replace(request, max_output=room, headers=self._headers))
            return reply, reply.usage

        reply, reservation = await self._make(models[0].model, await gateway.quote(models, request), call)
        if reply.finish_reason == "length" and reservation.fit.tightest:
            raise Failure(reservation.fit.tightest.refusal, Fault.BUDGET)
        return reply

    async def spend(self, model: str, quote: Quote, call: Callable[[], Awaitable[tuple[_T, Usage]]]) -> _T:
        return (await self._make(model, quote, lambda _: call()))[0]

    async def _make(
        self, model: str, quote: Quote, call: Callable[[Reservation], Awaitable[tuple[_T, Usage]]]
    ) -> tuple[_T, Reservation]:
        if self._turn:
            await self._turn()
        key, supplies = next(self._keys), self._supplies
        reservation = await self._spending.reserve(await self._deployments.current(), quote)
        self._record(events.MODEL_STARTED, key, encode({"model": model, "at_least": reservation.at_least}))
        usage = None
        try:
            await supplies.store.committed()
            result, usage = await call(reservation)
        except Failure as failure:
            usage = None if failure.fault is Fault.TIMEOUT else Usage()
            facts = {"model": model, "error": failure.message, "fault": failure.fault}
            self._record(events.MODEL_FAILED, key, supplies.secrets.encode(facts | ({"usage": usage} if usage else {})))
            raise
        else:
            self._record(events.MODEL_FINISHED, key, encode({"model": model, "finish_reason": "stop", "usage": usage}))
        finally:
            self._spending.settle(reservation, usage)
            supplies.store.flush()
        return result, reservation
