"""Searches a Knowledge."""

import asyncio

from msgspec import Struct

from agentsd.contracts.errors import NotFound, unknown
from agentsd.contracts.values import Json, JsonObject, as_text
from agentsd.manifests.fields import listed
from agentsd.memory.corpus import Corpus
from agentsd.memory.search import Part, Search
from agentsd.store.documents import ListDocuments, owner_of
from agentsd.store.items import Item
from agentsd.store.search import Scope
from agentsd.supplies import Spender, Supplies


class Passage(Struct, frozen=True):
    id: str
    path: str
    heading: str
    """The headings above it, as in `Leave > Parents`."""
    lines: tuple[int, int]
    """Its first and last. For a PDF or an Office file, they count in its text as Markdown."""
    text: str
    score: float | None = None

    @classmethod
    def of(cls, item: Item, score: float | None = None) -> "Passage":
        return cls(item.id, item.thread or "", item.meta["heading"], tuple(item.meta["lines"]), item.text, score)


class Match(Struct, frozen=True):
    """A document, with those of its passages that were found."""

    path: str
    score: float
    metadata: JsonObject
    passages: list[Passage]
    fallback: str | None
    """Why the search fell back to words, if it did."""


async def search_knowledge(
    supplies: Supplies, name: str, query: str, where: JsonObject, limit: int, spender: Spender | None = None
) -> list[Match]:
    """The best passages of the live revision, up to `limit` in all. The best come first."""
    live, store = await supplies.live(), supplies.store
    if not live or name not in live.revision.knowledge:
        raise NotFound(unknown("knowledge", name, live.revision.knowledge if live else ()))
    await supplies.shared(Corpus).level(name)
    paths = None
    if where:
        documents = await store.ask(ListDocuments(name))
        paths = await asyncio.to_thread(lambda: [it.path for it in documents if _fits(it.metadata, where)])
    part, settings = Part(Scope(owner_of(name)), ["segment"], paths), live.revision.knowledge[name].recall
    found = await supplies.shared(Search)([part], query, limit, settings, live.revision.models, spender)
    grouped: dict[str, list[Passage]] = {}
    for hit in found.hits:
        grouped.setdefault(hit.item.thread or "", []).append(Passage.of(hit.item, hit.score))
    metadata = {it.path: it.metadata for it in await store.ask(ListDocuments(name, list(grouped)))}
    return [
        Match(path, passages[0].score or 0, metadata.get(path, {}), passages, found.fallback)
        for path, passages in grouped.items()
    ]


def _fits(metadata: JsonObject, where: JsonObject) -> bool:
    return all(key in metadata and _texts(metadata[key]) & _texts(wanted) for key, wanted in where.items())


def _texts(value: Json) -> set[str]:
    """Values are compared as text, since a model or a command line cannot know whether `2024` was quoted."""
    return set(map(as_text, listed(value)))
