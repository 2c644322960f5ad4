"""A server's work in the background: it splits new documents, and embeds what has no vector."""

import asyncio

from agentsd.contracts import events
from agentsd.contracts.errors import Failure
from agentsd.contracts.events import Row
from agentsd.contracts.waiting import wait_at_most
from agentsd.manifests.recall import RecallSettings
from agentsd.memory.corpus import Corpus
from agentsd.memory.embedding import Embeddings
from agentsd.store.documents import ReadLevels, owner_of
from agentsd.store.search import EmbeddedAgents
from agentsd.supplies import Live, Supplies

_NEWS = frozenset(
    {
        *(events.MEMORY_REMEMBERED, events.THREAD_SAID, events.MEMORY_IMPORTED, events.KNOWLEDGE_CHANGED),
        *(events.REVISION_APPLIED, events.RESTORED),
    }
)
_GATHERING = 1.0
"""The seconds for which writes are left to gather into a batch."""
_LOOKING_AGAIN = 5.0
"""A model's recovery is no event, and neither is an agent's first recall."""


class Indexer:
    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._embeddings = supplies.shared(Embeddings)
        self._wake = asyncio.Event()
        self._read: dict[str, int] = {}
        """The revision at which each Knowledge's failed documents were last tried."""
        self._done: set[str] = set()
        """The owners that have all their vectors, as far as is known."""
        supplies.store.observe(self._notice)

    async def run(self) -> None:
        self._done.clear()
        while True:
            self._wake.clear()
            live = await self._supplies.live()
            if live and await self._round(live):
                continue
            await asyncio.sleep(_GATHERING)
            await wait_at_most(self._wake, _LOOKING_AGAIN)

    async def _round(self, live: Live) -> bool:
        """One batch for each owner, so that none waits for another's whole backlog. True if there is more to do."""
        revision, store, more = live.revision, self._supplies.store, False
        for name in sorted({*revision.knowledge, *await store.ask(ReadLevels())}):
            await self._supplies.shared(Corpus).level(name, retry=self._read.get(name) != live.number)
            self._read[name] = live.number
        for name, knowledge in revision.knowledge.items():
            more |= await self._advance(live, owner_of(name), knowledge.recall, urgent=True)
        # No model is loaded or paid for an agent that has never recalled, unless its manifest names one.
        recalling = {*await store.ask(EmbeddedAgents()), *self._embeddings.wanted}
        for name, resource in revision.agents.resources.items():
            identity = live.identity(name)
            if identity in recalling or resource.spec.get("recall", {}).get("embedding"):
                more |= await self._advance(live, identity, revision.agents[name].recall, urgent=False)
        return more

    async def _advance(self, live: Live, owner: str, settings: RecallSettings, *, urgent: bool) -> bool:
        model = self._embeddings.model(settings, live.revision.models)
        if not model or owner in self._done or live is not await self._supplies.live():
            return False
        self._done.add(owner)
        spender = self._supplies.background(owner, urgent=urgent)
        try:
            left = await self._embeddings.advance(owner, model, spender, background=not urgent)
        except Failure:
            self._done.discard(owner)
            return False
        if left:
            self._done.discard(owner)
        return bool(left)

    def _notice(self, rows: list[Row] | None) -> None:
        owners = {None} if rows is None else {row[4] for row in rows if row[5] in _NEWS}
        if owners:
            self._done = set() if None in owners else self._done - owners
            self._wake.set()
