"""Keeps a Knowledge's documents and segments level with the live revision."""

import asyncio
import hashlib
import io
import math
import time
from collections.abc import AsyncIterator, Sequence
from datetime import UTC, datetime
from typing import NamedTuple, TypeAlias

from agentsd.contracts.errors import Conflict, Failure, InvalidInput, NotFound
from agentsd.contracts.values import JsonObject, digest
from agentsd.manifests.knowledge import Knowledge
from agentsd.memory.documents import CONVERTED, to_markdown
from agentsd.memory.segments import split
from agentsd.store.documents import (
    Document,
    ListDocuments,
    ReadContents,
    ReadLevels,
    Segment,
    WriteDocuments,
)
from agentsd.supplies import Live, Supplies

_Read: TypeAlias = tuple[Document, list[Segment]]

_CONTENTS_AT_ONCE = 100
_SEGMENTS_AT_ONCE = 1000


class _Source(NamedTuple):
    path: str
    digest: str
    given: JsonObject | None = None

    def version(self, knowledge: Knowledge) -> str:
        return digest([self.digest, self.given, knowledge.metadata, knowledge.segment_size])[:32]


class Corpus:
    """Each batch of documents is one commit, so after a crash the work goes on where it stopped."""

    def __init__(self, supplies: Supplies) -> None:
        self._supplies = supplies
        self._store = supplies.store
        self._turns: dict[str, asyncio.Lock] = {}

    async def level(self, name: str, *, retry: bool = False, until: float = math.inf) -> int:
        """Split the documents that are new or changed, and drop those that are gone. Returns how many are left."""
        async with self._turns.setdefault(name, asyncio.Lock()):
            while live := await self._supplies.live():
                if not retry and (await self._store.ask(ReadLevels())).get(name) == live.number:
                    break
                if (left := await self._work(live, name, retry, until)) is not None:
                    return left
            return 0

    async def put(self, name: str, path: str, content: bytes, metadata: JsonObject, by: str) -> Document:
        source = _Source(path, await asyncio.to_thread(lambda: hashlib.sha256(content).hexdigest()), metadata)
        while True:
            live = await self._changeable(name, path)
            read = await _read(live.revision.knowledge[name], source, content)
            if await self._store.ask(WriteDocuments(name, live.number, [read], [], {}, True, content, by)):
                return read[0]

    async def delete(self, name: str, path: str, by: str) -> None:
        while True:
            live = await self._changeable(name, path)
            if not await self._store.ask(ListDocuments(name, [path])):
                raise NotFound(f"the knowledge '{name}' has no document '{path}'")
            if await self._store.ask(WriteDocuments(name, live.number, [], [path], {}, True, by=by)):
                return

    async def _changeable(self, name: str, path: str) -> Live:
        live = await self._supplies.live()
        if not live or name not in live.revision.knowledge:
            raise NotFound(f"unknown knowledge '{name}'")
        if path in live.revision.knowledge.resources[name].sources:
            raise Conflict(f"'{path}' comes from the project's files; change it there, and apply")
        await self.level(name)
        return live

    async def _work(self, live: Live, name: str, retry: bool, until: float) -> int | None:
        """None if another process or revision came between, so that the work has to be found again."""
        stored = {document.path: document for document in await self._store.ask(ListDocuments(name))}
        knowledge = live.revision.knowledge.get(name)
        files = live.revision.knowledge.resources[name].sources if knowledge else {}
        removed = [path for path, it in stored.items() if it.given is None and path not in files]

        async def write(batch: list[_Read], gone: list[str], *, level: bool) -> bool:
            paths = [*(document.path for document, _ in batch), *gone]
            expected = {path: stored[path].version if path in stored else None for path in paths}
            return await self._store.ask(WriteDocuments(name, live.number, batch, gone, expected, level))

        if knowledge:
            stale = await asyncio.to_thread(_stale, knowledge, files, stored, retry)
            left = len(stale)
            async for batch in self._batches(knowledge, stale):
                if not await write(batch, [], level=False):
                    return None
                if (left := left - len(batch)) and time.monotonic() > until:
                    return left
        # The removed go last, so that a document that has moved keeps its vectors.
        return 0 if await write([], removed, level=True) else None

    async def _batches(self, knowledge: Knowledge, sources: Sequence[_Source]) -> AsyncIterator[list[_Read]]:
        batch: list[_Read] = []
        plain = [it for it in sources if not _is_converted(it.path)]
        groups = [plain[start : start + _CONTENTS_AT_ONCE] for start in range(0, len(plain), _CONTENTS_AT_ONCE)]
        for group in (*groups, *([it] for it in sources if _is_converted(it.path))):
            contents = await self._store.ask(ReadContents([source.digest for source in group]))
            for source in group:
                batch.append(await _read(knowledge, source, contents.get(source.digest)))
                if source is group[-1] or sum(len(segments) for _, segments in batch) >= _SEGMENTS_AT_ONCE:
                    yield batch
                    batch = []


def _is_converted(path: str) -> bool:
    return path.lower().endswith(CONVERTED)


def _stale(knowledge: Knowledge, files: dict[str, str], stored: dict[str, Document], retry: bool) -> list[_Source]:
    put = [
        _Source(path, it.digest, it.given) for path, it in stored.items() if it.given is not None and path not in files
    ]
    return [
        source
        for source in (*map(_Source, files, files.values()), *put)
        if not (had := stored.get(source.path)) or had.version != source.version(knowledge) or (retry and had.error)
    ]


async def _read(knowledge: Knowledge, source: _Source, content: bytes | None) -> _Read:
    front_matter: JsonObject = {}
    segments: list[Segment] = []
    error = None
    try:
        if content is None:
            raise InvalidInput("the store lacks its content")
        if _is_converted(source.path):
            content = (await to_markdown(source.path, content)).encode()
        text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig")
        front_matter, segments = await asyncio.to_thread(
            lambda: split(source.path, text.read(), knowledge.segment_size)
        )
    except UnicodeDecodeError:
        error = "it is not UTF-8 text; save it as UTF-8"
    except (Failure, InvalidInput) as problem:
        error = str(problem)
    document = Document(
        path=source.path,
        digest=source.digest,
        version=source.version(knowledge),
        given=source.given,
        metadata=knowledge.metadata | front_matter | (source.given or {}),
        error=error,
        updated_at=datetime.now(UTC),
    )
    return document, segments
