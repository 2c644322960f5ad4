"""Which of a user's preferences to show a model, when there is room for only so many."""

from collections.abc import Callable, Iterable

from agentsd.memory.recall import Recall
from agentsd.store.items import Item, ListItems
from agentsd.supplies import Spender, Supplies

_MOST = 200


def fitting(items: Iterable[Item], cost: Callable[[Item], int], room: int) -> list[Item]:
    """Each item in turn, once, if there is still room for it."""
    chosen = {}
    for item in items:
        if item.id not in chosen and (needed := cost(item)) <= room:
            chosen[item.id] = item
            room -= needed
    return list(chosen.values())


async def preferences_of(
    supplies: Supplies,
    identity: str,
    user: str | None,
    subject: str,
    cost: Callable[[Item], int],
    room: int,
    spender: Spender | None = None,
) -> list[Item]:
    """All of them if they fit. Otherwise those that bear on the subject, and then the newest. Oldest first."""
    page = await supplies.store.ask(
        ListItems(identity, user, own=user is None, kinds=["preference"], limit=_MOST, newest_first=True)
    )
    candidates = page.items
    if page.next or sum(map(cost, candidates)) > room:
        recall = supplies.shared(Recall)
        found = await recall.search(identity, subject, user=user, kinds=["preference"], limit=_MOST, spender=spender)
        candidates = [*(hit.item for hit in found.hits), *candidates]
    return sorted(fitting(candidates, cost, room), key=lambda item: item.at, reverse=True)[::-1]
