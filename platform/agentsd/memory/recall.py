"""Finds what an agent remembers."""

from collections.abc import Sequence

from msgspec import Struct

from agentsd.store.items import Item, Kind, ListItems
from agentsd.supplies import Spender, Supplies


class Hit(Struct, frozen=True):
    item: Item
    score: float


class Found(Struct, frozen=True):
    hits: list[Hit]
    """The best first."""
    fallback: str | None = None
    """Why words alone were searched, or some items only by their words."""


class Recall:
    """Get the process's one instance with `supplies.shared(Recall)`."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies

    async def search(
        self,
        agent: str,
        query: str,
        *,
        user: str | None,
        kinds: Sequence[Kind] | None = None,
        limit: int = 10,
        spender: Spender | None = None,
    ) -> Found:
        """Search a user's items, and the agent's own notes. With no user, all of the agent's own items.

        `agent` is an identity. Within a run, pass the run's `spender`.
        """
        request = ListItems(agent, user, own=user is None, kinds=list(kinds) if kinds else None, newest_first=True)
        words = set(query.lower().split())
        page = await self._supplies.store.ask(request)
        hits = [Hit(item, len(words & set(item.text.lower().split()))) for item in page.items]
        return Found(sorted((hit for hit in hits if hit.score), key=lambda hit: -hit.score)[:limit])
