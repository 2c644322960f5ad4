"""The documents that agents can search, as their operator sees them."""

import time
from collections.abc import Sequence

from msgspec import Struct

from agentsd.contracts.errors import Failure, InvalidInput, NotFound, check_known
from agentsd.contracts.values import JsonObject, check_depth, plain, well_formed
from agentsd.manifests.knowledge import MAX_DOCUMENT_BYTES, Knowledge
from agentsd.manifests.model import Model
from agentsd.memory.backlog import Backlog
from agentsd.memory.corpus import Corpus
from agentsd.memory.embedding import Embeddings
from agentsd.memory.items import MAX_LABEL_LENGTH, forget
from agentsd.memory.knowledge import Match, Passage, search_knowledge
from agentsd.memory.writes import Writes
from agentsd.service.core import Core
from agentsd.service.who import whoami
from agentsd.store.documents import CountDocuments, Document, ListDocuments, ReadLevels, owner_of
from agentsd.store.items import ListItems, check_limit

_SLICE = 0.5


class KnowledgeStatus(Struct, frozen=True, kw_only=True):
    name: str
    description: str
    documents: int
    failed: int
    segments: int
    model: str | None
    """None if it is searched by words alone."""
    unembedded: int
    """The segments that have no vector yet."""
    level: bool
    """Whether the documents are those of the live revision."""
    outage: str | None = None
    """Why `index` could not embed."""


class DocumentPage(Struct, frozen=True):
    documents: list[Document]
    next: str | None
    """Pass it as `after` to get the next page. None on the last."""


class SegmentPage(Struct, frozen=True):
    segments: list[Passage]
    next: str | None


class KnowledgeBases:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list(self) -> Sequence[KnowledgeStatus]:
        """Each Knowledge, and how far it is indexed."""
        live = await self._core.live()
        return [await self._status(name) for name in live.revision.knowledge] if live else []

    async def index(self, name: str) -> KnowledgeStatus:
        """Split and embed what is new, for about a second. Call it until all is level and embedded, or an outage."""
        knowledge, until = await self._declared(name), time.monotonic() + _SLICE
        model, spender = await self._model(knowledge), self._core.background(owner_of(name), urgent=True)
        try:
            if not await self._core.shared(Corpus).level(name, until=until) and model:
                backlog = Backlog(self._core, owner_of(name), model)
                while await backlog.advance(spender) and time.monotonic() < until:
                    pass
        except Failure as failure:
            return await self._status(name, failure.message)
        return await self._status(name)

    async def retry(self, name: str) -> KnowledgeStatus:
        """Read the failed documents again."""
        await self._declared(name)
        await self._core.shared(Corpus).level(name, retry=True)
        return await self._status(name)

    async def search(
        self, name: str, query: str, *, where: JsonObject | None = None, limit: int = 10
    ) -> Sequence[Match]:
        """The best passages, grouped by document. `where` keeps the documents whose metadata has those values."""
        await self._declared(name)
        return await search_knowledge(self._core, name, query, where or {}, limit)

    async def documents(
        self, name: str, *, failed: bool = False, after: str | None = None, limit: int = 100
    ) -> DocumentPage:
        """Its documents by path or, with `failed`, only those that cannot be searched."""
        check_limit(limit)
        await self._level(name)
        found = await self._core.store.ask(ListDocuments(name, failed=failed, after=plain(after), limit=limit + 1))
        return DocumentPage(found[:limit], found[limit - 1].path if len(found) > limit else None)

    async def put(self, name: str, path: str, content: str, *, metadata: JsonObject | None = None) -> Document:
        """Add a Markdown or text document, or replace the one that was put at that path."""
        return await self.put_file(name, path, well_formed(content).encode(), metadata=metadata)

    async def put_file(self, name: str, path: str, content: bytes, *, metadata: JsonObject | None = None) -> Document:
        """Like `put`, for a file's bytes. One that cannot be read is kept, with its `error`."""
        await self._declared(name)
        if not 0 < len(path) <= MAX_LABEL_LENGTH or not path.isprintable():
            raise InvalidInput(f"a path has between 1 and {MAX_LABEL_LENGTH} printable characters")
        if len(content) > MAX_DOCUMENT_BYTES:
            raise InvalidInput(f"a document has at most {MAX_DOCUMENT_BYTES >> 20} MiB")
        check_depth(metadata)
        return await self._core.shared(Corpus).put(name, path, content, plain(metadata or {}), whoami())

    async def delete(self, name: str, path: str) -> None:
        """Delete a document that was put."""
        await self._declared(name)
        await self._core.shared(Corpus).delete(name, well_formed(path), whoami())

    async def segments(
        self, name: str, *, path: str | None = None, after: str | None = None, limit: int = 100
    ) -> SegmentPage:
        """The passages that its documents, or one of them, were split into."""
        check_limit(limit)
        await self._level(name)
        page = await self._core.store.ask(
            ListItems(owner_of(name), thread=plain(path), after=plain(after), limit=limit)
        )
        return SegmentPage(list(map(Passage.of, page.items)), page.next)

    async def delete_segment(self, name: str, id: str) -> None:
        """Take a passage out of the searches, until its document changes."""
        await self._level(name)
        if not (found := (await self._core.store.ask(ListItems(owner_of(name), ids=[plain(id)]))).items):
            raise NotFound(f"the knowledge '{name}' has no segment '{id}'")
        writes = Writes(self._core, owner_of(name), {"by": whoami()})
        forget(writes.record, found[0])
        await writes.commit()

    async def _declared(self, name: str) -> Knowledge:
        declared = (await self._core.current()).revision.knowledge
        check_known("knowledge", name, declared)
        return declared[name]

    async def _level(self, name: str) -> None:
        await self._declared(name)
        await self._core.shared(Corpus).level(name)

    async def _model(self, knowledge: Knowledge) -> Model | None:
        return self._core.shared(Embeddings).model(knowledge.recall, (await self._core.current()).revision.models)

    async def _status(self, name: str, outage: str | None = None) -> KnowledgeStatus:
        core, knowledge = self._core, await self._declared(name)
        model, level = await self._model(knowledge), (await core.store.ask(ReadLevels())).get(name)
        documents, failed, segments = await core.store.ask(CountDocuments(name))
        return KnowledgeStatus(
            name=name,
            description=knowledge.description,
            documents=documents,
            failed=failed,
            segments=segments,
            model=model.model if model else None,
            unembedded=await Backlog(core, owner_of(name), model).count() if model else 0,
            level=level == (await core.current()).number,
            outage=outage,
        )
