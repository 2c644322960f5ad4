"""Requests about the documents of a Knowledge, and their segments."""

from __future__ import annotations

import time
from datetime import datetime
from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.events import instant
from agentsd.contracts.values import JsonObject, decode, digest, encode
from agentsd.store.item_projections import ITEMS, SERIALS_PER_EVENT
from agentsd.store.requests import Command, Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

MAX_SEGMENTS = SERIALS_PER_EVENT * 3 // 4
"""In one document. With those of a few others, they fit the serials of one event."""
_TEXTS = "(SELECT unnest(from_json(?, '[\"VARCHAR\"]')))"
_ROWS = "(SELECT unnest(from_json(?, '[[\"VARCHAR\"]]')) AS new)"


def owner_of(knowledge: str) -> str:
    """Its segments are the items of this agent, which no real one can be named."""
    return f"Knowledge/{knowledge}"


def knowledge_of(owner: str) -> str:
    """Empty for a real agent."""
    return owner.partition("/")[2]


class Segment(Struct, frozen=True):
    text: str
    heading: str
    about: str
    """The document's title and the heading, which are searched with the text."""
    lines: tuple[int, int]


class Document(Struct, frozen=True, kw_only=True):
    path: str
    digest: str
    """The SHA-256 of its content."""
    version: str
    """Changes with its content, and with the settings that bear on its segments."""
    given: JsonObject | None
    """The metadata that it was put with. None if it comes from the project's files."""
    metadata: JsonObject
    error: str | None
    """Why it cannot be searched."""
    updated_at: datetime


class ListDocuments(Query[list[Document]], frozen=True):
    """In the order of their paths."""

    knowledge: str
    paths: list[str] | None = None
    failed: bool = False
    after: str | None = None
    limit: int | None = None

    def run(self, db: Reader) -> list[Document]:
        clause, values = where(
            ("knowledge = ?", self.knowledge),
            (f"path IN {_TEXTS}", None if self.paths is None else encode(self.paths)),
            ("(error IS NOT NULL) = ?", self.failed or None),
            ("path > ?", self.after),
        )
        rows = db.rows(f"SELECT * EXCLUDE knowledge FROM documents {clause} ORDER BY path LIMIT ?", *values, self.limit)
        return [
            Document(
                path=path,
                digest=content,
                version=version,
                given=given and decode(given),
                metadata=decode(metadata),
                error=error,
                updated_at=instant(at),
            )
            for path, content, version, given, metadata, error, at in rows
        ]


class CountDocuments(Query[tuple[int, int, int]], frozen=True):
    """The documents, those of them that failed, and the segments."""

    needs = (ITEMS,)
    knowledge: str

    def run(self, db: Reader) -> tuple[int, int, int]:
        [(documents, failed, segments)] = db.rows(
            "SELECT count(*), count(error), (SELECT count(*) FROM items WHERE agent = ?) FROM documents "
            "WHERE knowledge = ?",
            *(owner_of(self.knowledge), self.knowledge),
        )
        return documents, failed, segments


class ReadLevels(Query[dict[str, int]], frozen=True):
    """For each Knowledge that has had documents, the revision that it is level with, or 0."""

    def run(self, db: Reader) -> dict[str, int]:
        return dict(db.rows("SELECT name, revision FROM knowledge"))


class ReadContents(Query[dict[str, bytes]], frozen=True):
    """By digest."""

    slow = True
    digests: list[str]

    def run(self, db: Reader) -> dict[str, bytes]:
        return dict(db.rows(f"SELECT digest, content FROM contents WHERE digest IN {_TEXTS}", encode(self.digests)))


class WriteDocuments(Command[bool], frozen=True):
    """Replace and remove documents, each wholly. A segment that was there before, in any document, keeps its vector.

    False, and nothing is done, if `revision` is no longer the latest or a document is no longer as it was read.
    """

    needs = (ITEMS,)
    knowledge: str
    revision: int
    written: list[tuple[Document, list[Segment]]]
    removed: list[str]
    expected: dict[str, str | None]
    """The version that each path had."""
    level: bool
    """With this, the documents are those of the revision."""
    put: bytes | None = None
    """The content of the one document that is written, if it came through the API."""
    by: str | None = None

    def run(self, db: Database) -> bool:
        paths = [*(document.path for document, _ in self.written), *self.removed]
        versions = {it.path: it.version for it in ListDocuments(self.knowledge, paths).run(db)}
        moved = any(versions.get(path) != version for path, version in self.expected.items())
        if moved or db.rows("SELECT 1 FROM revisions WHERE number > ?", self.revision):
            return False
        db.rows("DELETE FROM knowledge WHERE name = ?", self.knowledge)
        db.rows("INSERT INTO knowledge VALUES (?, ?)", self.knowledge, self.revision * self.level)
        if paths:
            failed = sum(document.error is not None for document, _ in self.written)
            counts = {"written": len(self.written) - failed, "failed": failed, "removed": len(self.removed)}
            db.record(events.KNOWLEDGE_CHANGED, {"knowledge": self.knowledge, "by": self.by} | counts, paths)
            self._replace_segments(db, encode(paths), db.last_seq * SERIALS_PER_EVENT)
            self._replace_documents(db, encode(paths))
        return True

    def _replace_segments(self, db: Database, paths: str, first: int) -> None:
        owner = owner_of(self.knowledge)
        rows: list[tuple[object, ...]] = []
        for document, segments in self.written:
            for it in segments:
                meta = encode({"heading": it.heading, "about": it.about, "lines": it.lines})
                item_id = digest([document.path, document.version, len(rows)])[:20]
                rows.append(
                    (first + len(rows), item_id, digest([it.about, it.text])[:32], document.path, it.text, meta)
                )
        db.rows(
            f"""
            INSERT INTO items
            SELECT new[1]::BIGINT, new[2], ?, NULL, 'segment', new[3], new[4], NULL, ?, new[5], new[6], NULL
            FROM {_ROWS}
            """,
            *(owner, time.time(), encode(rows)),
        )
        same = db.rows(
            """
            SELECT serial, old FROM items JOIN (
                SELECT key, min(serial) AS old FROM items WHERE agent = $1 AND serial < $2 GROUP BY key
            ) USING (key) WHERE agent = $1 AND serial >= $2
            """,
            *(owner, first),
        )
        if same:
            db.rows(
                f"""
                INSERT INTO vectors SELECT new[1]::BIGINT, vectors.* EXCLUDE serial
                FROM vectors JOIN {_ROWS} ON serial = new[2]::BIGINT ORDER BY 1
                """,
                encode(same),
            )
        old = f"SELECT serial FROM items WHERE agent = ? AND serial < ? AND thread IN {_TEXTS}"
        for table in ("vectors", "items"):
            db.rows(f"DELETE FROM {table} WHERE serial IN ({old})", owner, first, paths)

    def _replace_documents(self, db: Database, paths: str) -> None:
        db.rows(f"DELETE FROM documents WHERE knowledge = ? AND path IN {_TEXTS}", self.knowledge, paths)
        rows = [
            (
                it.path,
                it.digest,
                it.version,
                None if it.given is None else encode(it.given),
                encode(it.metadata),
                it.error,
            )
            for it, _ in self.written
        ]
        db.rows(
            f"INSERT INTO documents SELECT ?, new[1], new[2], new[3], new[4], new[5], new[6], ? FROM {_ROWS}",
            *(self.knowledge, time.time(), encode(rows)),
        )
        if self.put is not None:
            named = self.written[0][0].digest, self.knowledge
            db.rows("DELETE FROM contents WHERE digest = ? AND knowledge = ?", *named)
            db.rows("INSERT INTO contents VALUES (?, ?, ?)", *named, self.put)
        db.rows(
            """
            DELETE FROM contents WHERE knowledge = $1
                AND digest NOT IN (SELECT digest FROM documents WHERE knowledge = $1 AND given IS NOT NULL)
            """,
            self.knowledge,
        )


class KeepContents(Command[None], frozen=True):
    """The bytes of a revision's documents, by digest. Each is stored once, however many revisions name it."""

    contents: dict[str, bytes]

    def run(self, db: Database) -> None:
        db.rows(
            f"""
            INSERT INTO contents SELECT new[1], NULL, from_base64(new[2]) FROM {_ROWS}
            WHERE new[1] NOT IN (SELECT digest FROM contents WHERE knowledge IS NULL)
            """,
            encode(list(self.contents.items())),
        )
