"""The texts that agents remember, as their operator sees them: notes, turns, summaries and preferences."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from agentsd.contracts.errors import InvalidInput, NotFound, unknown
from agentsd.contracts.values import plain
from agentsd.engines.intake import check_label
from agentsd.memory.indexer import Indexer
from agentsd.memory.items import forget, remember
from agentsd.memory.recall import REMEMBERED, Recall
from agentsd.memory.search import Found, Hit
from agentsd.memory.writes import Writes
from agentsd.service.core import Core
from agentsd.service.who import whoami
from agentsd.store.items import SHARED, ItemPage, Kind, ListItems, check_limit

MAX_TURNS = 10_000


class Turn(Struct, frozen=True, forbid_unknown_fields=True):
    """A line of a conversation that took place elsewhere."""

    text: str
    speaker: str = "user"
    """`user`, `assistant` or a name."""
    at: datetime | None = None
    key: str | None = None
    """It replaces the user's turn with this key, so that sending it twice does no harm."""


class Items:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list(
        self,
        agent: str,
        *,
        user: str | None = None,
        kind: Kind | None = None,
        thread: str | None = None,
        before: str | None = None,
        limit: int = 100,
    ) -> ItemPage:
        """What an agent remembers, newest first: of all its users, unless one is named. `before` is a page's `next`."""
        check_limit(limit)
        request = ListItems(
            await self._core.identity(agent),
            plain(user),
            kinds=_kinds(kind),
            thread=plain(thread),
            after=plain(before),
            limit=limit,
            newest_first=True,
        )
        page = await self._core.store.ask(request)
        return ItemPage([replace(item, agent=agent) for item in page.items], page.next)

    async def search(
        self, agent: str, query: str, *, user: str | None = None, kind: Kind | None = None, limit: int = 10
    ) -> Found:
        """What `memory.recall` would find in a run of that user."""
        identity, recall = await self._core.identity(agent), self._core.shared(Recall)
        found = await recall.search(identity, query, user=user, kinds=_kinds(kind), limit=limit)
        return Found([Hit(replace(hit.item, agent=agent), hit.score) for hit in found.hits], found.fallback)

    async def remember(
        self,
        agent: str,
        text: str,
        *,
        key: str | None = None,
        user: str | None = None,
        thread: str | None = None,
        speaker: str | None = None,
        at: datetime | None = None,
        everyone: bool = False,
    ) -> str:
        """Keep a note, as `memory.remember` does, and return its id. With `everyone`, all users' runs recall it."""
        if everyone and user is not None:
            raise InvalidInput("a note is for one user or for everyone, not both")
        writes, meta = await self._writes(agent, user), SHARED if everyone else None
        item_id = remember(writes.record, text, user=user, key=key, thread=thread, speaker=speaker, at=at, meta=meta)
        await writes.commit()
        return item_id

    async def append(self, agent: str, thread: str, turns: Sequence[Turn], *, user: str | None = None) -> Sequence[str]:
        """Add turns to a conversation that took place elsewhere, all or none, and return their ids."""
        if len(turns) > MAX_TURNS:
            raise InvalidInput(f"at most {MAX_TURNS:,} turns can be added at once")
        writes = await self._writes(agent, user)
        keep = partial(remember, writes.record, user=user, kind="turn", thread=thread)
        ids = await asyncio.to_thread(lambda: [keep(it.text, key=it.key, speaker=it.speaker, at=it.at) for it in turns])
        await writes.commit()
        return ids

    async def delete(self, agent: str, id: str) -> None:
        """Forget an item, so that no search finds it."""
        page = await self._core.store.ask(ListItems(await self._core.identity(agent), ids=[plain(id)]))
        if not page.items:
            raise NotFound(f"the agent '{agent}' has no item '{id}'")
        writes = await self._writes(agent)
        forget(writes.record, page.items[0])
        await writes.commit()

    async def keep_indexed(self) -> None:
        """A server's duty."""
        await self._core.shared(Indexer).run()

    async def _writes(self, agent: str, user: str | None = None) -> Writes:
        if user is not None:
            check_label("user", user)
        return Writes(self._core, await self._core.identity(agent), {"by": whoami()})


def _kinds(kind: Kind | None) -> list[Kind] | None:
    if kind is not None and kind not in REMEMBERED:
        raise InvalidInput(unknown("kind", kind, REMEMBERED))
    return [kind] if kind else None
