"""Turns texts into vectors, and knows when a model cannot."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, TypeVar
from weakref import WeakValueDictionary

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import digest
from agentsd.manifests.model import Model
from agentsd.manifests.recall import RecallSettings
from agentsd.models import local
from agentsd.models.embeddings import LOCAL
from agentsd.store.vectors import ReadEmbeddingState
from agentsd.supplies import Spender, Supplies

_log = logging.getLogger("agentsd.memory")

_T = TypeVar("_T")

EMBEDDED_LENGTH = 4000
_SHORTEST_CUT = 200
_QUERY_PATIENCE = 10.0
_BATCH_PATIENCE = 120.0
_FIRST_REST, _LONGEST_REST = 1.0, 30.0


class _Outage(NamedTuple):
    reason: str
    rest: float
    until: float


def space_of(model: Model) -> str:
    """The name of a model's vectors. Two with different names are never compared."""
    return model.model + (f"#{digest([model.base_url, model.params])[:8]}" if model.base_url or model.params else "")


class Embeddings:
    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._outages: dict[str, _Outage] = {}
        self._recorded: dict[str, str] = {}
        self._turns: WeakValueDictionary[tuple[str, bool], asyncio.Lock] = WeakValueDictionary()
        self.wanted: set[str] = set()
        """The agents that have been searched in this process."""
        self._local = Model.undeclared(LOCAL + local.DEFAULT_EMBEDDING) if local.installed() else None

    def model(self, settings: RecallSettings, declared: Mapping[str, Model]) -> Model | None:
        """Never a provider that only a key in the environment suggests: memory goes only where a manifest says."""
        if settings.embedding is False:
            return None
        if settings.embedding or any("embedding" in model.default_for for model in declared.values()):
            return self._supplies.gateway.choose(settings.embedding, declared, "embedding")[0]
        return self._local

    async def of_query(self, model: Model, query: str, spender: Spender) -> list[float]:
        return unit((await self._embed(model, [query[:EMBEDDED_LENGTH]], spender, query=True))[0])

    async def of_texts(self, model: Model, texts: list[str], spender: Spender) -> list[list[float]]:
        return await self._embed(model, texts, spender, query=False)

    def turn(self, agent: str, model: Model, background: bool) -> asyncio.Lock:
        """A batch in the background may wait long for its spender, so a search never waits for it."""
        return self._turns.setdefault((agent, background and not _is_local(model)), asyncio.Lock())

    async def _embed(self, model: Model, texts: list[str], spender: Spender, *, query: bool) -> list[list[float]]:
        """After a failure the model is left alone for a while, so that each search does not wait for it."""
        space = space_of(model)
        if (outage := self._outages.get(space)) and time.monotonic() < outage.until:
            raise Failure(outage.reason)
        try:
            vectors = await self._fitting(model, texts, spender, query)
        except Failure as failure:
            if failure.fault is not Fault.BUDGET:
                rest = min(2 * outage.rest, _LONGEST_REST) if outage else _FIRST_REST
                self._outages[space] = _Outage(failure.message, rest, time.monotonic() + rest)
                await self._report(model.model, "down", failure.message)
            raise
        self._outages.pop(space, None)
        await self._report(model.model, "up", "it answers again")
        return vectors

    async def _fitting(self, model: Model, texts: list[str], spender: Spender, query: bool) -> list[list[float]]:
        """One text that is too long for a model must not hold up the others, so what is refused is cut."""
        while True:
            try:
                return await self._call(model, texts, spender, query)
            except Failure as failure:
                longest = max(map(len, texts))
                if failure.fault is not Fault.INVALID or longest <= _SHORTEST_CUT:
                    raise
                texts = [text[: longest // 2] for text in texts]

    async def _call(self, model: Model, texts: list[str], spender: Spender, query: bool) -> list[list[float]]:
        gateway = self._supplies.gateway
        if _is_local(model):
            return (await gateway.embed(model, texts, query=query))[0]
        patience = _QUERY_PATIENCE if query else _BATCH_PATIENCE
        call = partial(_within, min(patience, model.timeout), model, partial(gateway.embed, model, texts, query=query))
        return await spender.spend(model.model, await gateway.quote_embedding(model, texts), call)

    async def _report(self, name: str, state: str, reason: str) -> None:
        if name not in self._recorded:
            self._recorded.setdefault(name, await self._supplies.store.ask(ReadEmbeddingState(name)))
        if self._recorded[name] != state:
            self._recorded[name] = state
            self._supplies.record(events.EMBEDDING_HEALTH, {"name": name, "state": state, "reason": reason})
            if state == "down":
                _log.warning("embeddings are down, so searches go by words: %s", reason)


async def _within(seconds: float, model: Model, call: Callable[[], Awaitable[_T]]) -> _T:
    try:
        async with asyncio.timeout(seconds):
            return await call()
    except TimeoutError:
        raise Failure(f"model {model.model}: no embeddings came in {seconds:g} seconds", Fault.TIMEOUT) from None


def _is_local(model: Model) -> bool:
    return model.model.startswith(LOCAL)


def unit(vector: Sequence[float]) -> list[float]:
    length = math.hypot(*vector) or 1.0
    return [value / length for value in vector]
