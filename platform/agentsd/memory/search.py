"""One search, of memory or of documents: level the indexes, embed, rank, and read the results from the store."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from msgspec import Struct

from agentsd.contracts.errors import Failure, InvalidInput
from agentsd.contracts.values import well_formed
from agentsd.manifests.model import Model
from agentsd.manifests.recall import RecallSettings
from agentsd.memory.backlog import Backlog
from agentsd.memory.embedding import Embeddings, space_of
from agentsd.memory.reranking import CANDIDATES, rerank
from agentsd.store.items import Item, Kind
from agentsd.store.search import ReadItems, Scope
from agentsd.supplies import Spender, Supplies

if TYPE_CHECKING:
    from agentsd.memory.shelf import Shelf
    from agentsd.memory.shelves import Shelves

MAX_RESULTS = 1000
_QUERY_LENGTH = 4000
_CATCHING_UP, _CATCHING_UP_SERVED = 20.0, 2.0
"""The seconds that a search spends on embedding what is new. A server does the rest in the background."""
_LAST_BATCH = 10.0
_NO_MODEL = "there is no embedding model; install 'agentsd[local]', or name one under `recall.embedding`"


class Hit(Struct, frozen=True):
    item: Item
    score: float


class Found(Struct, frozen=True):
    hits: list[Hit]
    """The best first."""
    fallback: str | None = None
    """Why all or some of the items were searched only by their words, or were not reranked."""


class Part(NamedTuple):
    """Items to search."""

    scope: Scope
    kinds: Sequence[Kind]
    documents: Sequence[str] | None = None


class Search:
    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._embeddings = supplies.shared(Embeddings)
        self._shelves: Shelves | None = None

    async def __call__(
        self,
        parts: Sequence[Part],
        query: str,
        limit: int,
        settings: RecallSettings,
        models: Mapping[str, Model],
        spender: Spender | None,
    ) -> Found:
        """The first part says whose search it is. A query's start is all that counts of a long one."""
        if not 1 <= limit <= MAX_RESULTS:
            raise InvalidInput(f"the limit must be between 1 and {MAX_RESULTS:,}")
        query, shelves = well_formed(query.strip()[:_QUERY_LENGTH]), await self._open()
        from agentsd.memory.ranking import View

        held = {part.scope: shelf for part in parts if (shelf := await shelves.level(part.scope)).count}
        if not query or not held:
            return Found([])
        spender = spender or self._supplies.background(parts[0].scope.agent, urgent=True)
        vector, fallback = None, None if settings.embedding is False else _NO_MODEL
        if model := self._embeddings.model(settings, models):
            self._embeddings.wanted.add(parts[0].scope.agent)
            vector, fallback = await self._embed(shelves, held, model, query, spender)
        views = [View(held[part.scope], part.kinds, part.documents) for part in parts if part.scope in held]
        wanted = max(limit, CANDIDATES) if settings.rerank else limit
        best = dict(await shelves.rank(views, query, space_of(model) if model else "", vector, wanted))
        if not best:
            return Found([], fallback)
        items = await self._supplies.store.ask(ReadItems(parts[0].scope.agent, parts[0].scope.user, list(best)))
        hits = [Hit(items[serial], score) for serial, score in best.items() if serial in items]
        if settings.rerank and len(hits) > 1:
            try:
                hits = await self._reranked(hits, settings.rerank, models, query, spender)
            except Failure as failure:
                fallback = "; ".join(filter(None, (fallback, f"the results are not reranked: {failure.message}")))
        return Found([Hit(hit.item, round(hit.score, 4)) for hit in hits[:limit]], fallback)

    async def _open(self) -> "Shelves":
        """NumPy is slow to import, so that is done at the first search, off the event loop."""
        if self._shelves is None:
            module = await asyncio.to_thread(import_module, "agentsd.memory.shelves")
            self._shelves = self._supplies.shared(module.Shelves)
        return self._shelves

    async def _embed(
        self, shelves: "Shelves", held: "dict[Scope, Shelf]", model: Model, query: str, spender: Spender
    ) -> tuple[list[float] | None, str | None]:
        """The query's vector, once the shelves have all the vectors that can be had in time, and what fell short."""
        try:
            vector = await self._embeddings.of_query(model, query, spender)
        except Failure as failure:
            return None, f"searched by words alone: {failure.message}"
        store, space, left = self._supplies.store, (space_of(model), len(vector)), 0
        until = time.monotonic() + (_CATCHING_UP_SERVED if store.server or store.served_elsewhere else _CATCHING_UP)
        for scope, shelf in held.items():
            if lacking := await shelves.lacking(shelf, space):
                backlog = await self._catch_up(scope, model, len(vector), spender, lacking[0], until)
                if backlog < len(lacking):
                    await shelves.load_vectors(scope, shelf, space)
                left += min(backlog, len(lacking))
        return vector, f"{left:,} of the texts are not embedded yet, and were searched by words alone" if left else None

    async def _catch_up(
        self, scope: Scope, model: Model, dimensions: int, spender: Spender, since: int, until: float
    ) -> int:
        """Returns how many items still have no vector."""
        backlog = Backlog(self._supplies, scope, model, dimensions, since)
        with suppress(Failure, TimeoutError):
            async with asyncio.timeout(until - time.monotonic() + _LAST_BATCH):
                while time.monotonic() < until:
                    if not await backlog.advance(spender):
                        return 0
        return await backlog.count()

    async def _reranked(
        self, hits: list[Hit], name: str, models: Mapping[str, Model], query: str, spender: Spender
    ) -> list[Hit]:
        best = [hit.item for hit in hits[:CANDIDATES]]
        texts = [": ".join(filter(None, (it.speaker, it.meta.get("heading"), it.text))) for it in best]
        scores = await rerank(self._supplies, name, models, query, texts, spender)
        rest = [Hit(hit.item, hit.score * min(scores)) for hit in hits[CANDIDATES:]]
        return [*sorted(map(Hit, best, scores), key=lambda hit: -hit.score), *rest]
