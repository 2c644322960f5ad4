"""A server's work in the background: it splits new documents, and embeds what has no vector."""

import asyncio
import time

from agentsd.contracts import events
from agentsd.contracts.errors import Failure
from agentsd.contracts.events import Row
from agentsd.contracts.waiting import wait_at_most
from agentsd.manifests.recall import RecallSettings
from agentsd.memory.backlog import Backlog
from agentsd.memory.corpus import Corpus
from agentsd.memory.embedding import Embeddings
from agentsd.store.documents import ReadLevels, owner_of
from agentsd.store.vectors import EmbeddedAgents
from agentsd.supplies import Live, Supplies

_NEWS = frozenset(
    {
        *(events.MEMORY_REMEMBERED, events.THREAD_SAID, events.MEMORY_IMPORTED, events.KNOWLEDGE_CHANGED),
        *(events.REVISION_APPLIED, events.RESTORED),
    }
)
_GATHERING = 1.0
"""The seconds for which writes are left to gather into a batch."""
_ROUND = 1.0
"""The seconds for which batches follow each other before owners are looked for again."""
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
        """The owners that have had no news since their backlog was taken up."""
        self._backlogs: dict[str, tuple[Backlog, bool]] = {}
        """By owner, each with whether it is urgent."""
        self._revision = 0
        supplies.store.observe(self._notice)

    async def run(self) -> None:
        self._revision = 0
        while True:
            self._wake.clear()
            live = await self._supplies.live()
            if live and await self._round(live):
                continue
            await asyncio.sleep(_GATHERING)
            await wait_at_most(self._wake, _LOOKING_AGAIN)

    async def _round(self, live: Live) -> bool:
        """The owners take turns, so that none waits for another's whole backlog. True if there is more to do."""
        if self._revision != live.number:
            self._done, self._backlogs, self._revision = set(), {}, live.number
        await self._look(live)
        until = time.monotonic() + _ROUND
        while self._backlogs and time.monotonic() < until:
            for owner in list(self._backlogs):
                if live is not await self._supplies.live():
                    return True
                await self._advance(owner)
        return bool(self._backlogs)

    async def _look(self, live: Live) -> None:
        revision, store = live.revision, self._supplies.store
        for name in sorted({*revision.knowledge, *await store.ask(ReadLevels())}):
            await self._supplies.shared(Corpus).level(name, retry=self._read.get(name) != live.number)
            self._read[name] = live.number
        for name, knowledge in revision.knowledge.items():
            self._take_up(live, owner_of(name), knowledge.recall, urgent=True)
        # No model is loaded or paid for an agent that has never recalled, unless its manifest names one.
        recalling = {*await store.ask(EmbeddedAgents()), *self._embeddings.wanted}
        for name, resource in revision.agents.resources.items():
            identity = live.identity(name)
            if identity in recalling or resource.spec.get("recall", {}).get("embedding"):
                self._take_up(live, identity, revision.agents[name].recall, urgent=False)

    def _take_up(self, live: Live, owner: str, settings: RecallSettings, *, urgent: bool) -> None:
        model = self._embeddings.model(settings, live.revision.models)
        if model and owner not in self._done and owner not in self._backlogs:
            self._done.add(owner)
            self._backlogs[owner] = Backlog(self._supplies, owner, model), urgent

    async def _advance(self, owner: str) -> None:
        backlog, urgent = self._backlogs[owner]
        try:
            more = await backlog.advance(self._supplies.background(owner, urgent=urgent), background=not urgent)
        except Failure:
            more = False
            self._done.discard(owner)
        if not more:
            del self._backlogs[owner]

    def _notice(self, rows: list[Row] | None) -> None:
        owners = {None} if rows is None else {row[4] for row in rows if row[5] in _NEWS}
        if owners:
            self._done = set() if None in owners else self._done - owners
            self._wake.set()
