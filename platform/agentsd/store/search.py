"""Requests that keep a search index level with the items, and their vectors."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Any, TypeAlias

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.values import encode
from agentsd.store.item_projections import ITEMS
from agentsd.store.items import ITEM_COLUMNS, SHARED, Item, Kind
from agentsd.store.requests import Command, Query, among

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_SEARCHED = "concat_ws(': ', speaker, if(kind = 'segment', meta ->> 'about', NULL), text)"
_MARK = "(hash(serial, time) >> 1)::BIGINT"
"""A restored store may give an old serial to another item, which then has another time."""
_AMONG = "serial BETWEEN ? AND ? AND serial IN (SELECT unnest(from_json(?, '[\"BIGINT\"]')))"
_PAGE_ITEMS = 2000
_PAGE_CHARACTERS = 2_000_000

Entry: TypeAlias = tuple[int, int, Kind, str | None, str | None, float, str]
"""An item as an index needs it: its serial, mark, kind, thread, speaker, time, and the text to search."""


class Scope(Struct, frozen=True):
    """Whose items: a user's with an agent or, with no user, the agent's own."""

    agent: str
    user: str | None = None
    shared: bool = False
    """Of the agent's own, only those that an operator kept for all users."""

    def owner(self) -> tuple[Any, ...]:
        """SQL that suits both items and vectors, and then its parameters."""
        if self.user is None:
            return "agent = ? AND person IS NULL", self.agent
        return "agent = ? AND person = ?", self.agent, self.user

    def condition(self) -> tuple[Any, ...]:
        clause, *values = self.owner()
        return (f"{clause} AND meta = ?", *values, encode(SHARED)) if self.shared else (clause, *values)


def _among(serials: list[int]) -> tuple[int, int, str]:
    return min(serials), max(serials), encode(serials)


class News(Struct, frozen=True):
    entries: list[Entry]
    more: bool
    checksum: int
    """The marks of all the scope's items, XORed. An index with another sum holds items that are gone."""


class ReadNews(Query[News], frozen=True):
    needs = (ITEMS,)
    scope: Scope
    after: int

    def run(self, db: Reader) -> News:
        clause, *values = self.scope.condition()
        [(last, checksum)] = db.rows(f"SELECT max(serial), bit_xor({_MARK}) FROM items WHERE {clause}", *values)
        if (last or 0) <= self.after:
            return News([], False, checksum or 0)
        page = f"SELECT serial FROM items WHERE {clause} AND serial > ? ORDER BY serial LIMIT {_PAGE_ITEMS}"
        [(end,)] = db.rows(f"SELECT coalesce(max(serial), 0) FROM ({page})", *values, self.after)
        entries = db.rows(
            f"""
            SELECT serial, {_MARK}, kind, thread, speaker, time, {_SEARCHED} FROM items
            WHERE {clause} AND serial > ? AND serial <= ?
            QUALIFY sum(strlen(text)) OVER (ORDER BY serial) < {_PAGE_CHARACTERS} ORDER BY serial
            """,
            *(*values, self.after, min(end, last)),
        )
        return News(entries, not entries or entries[-1][0] < last, checksum)


class Survivors(Struct, frozen=True):
    serials: str
    """With commas between them."""
    checksum: int


class ReadSurvivors(Query[Survivors], frozen=True):
    """The items up to a serial that are still there."""

    needs = (ITEMS,)
    scope: Scope
    through: int

    def run(self, db: Reader) -> Survivors:
        clause, *values = self.scope.condition()
        [(serials, checksum)] = db.rows(
            f"SELECT string_agg(serial, ','), bit_xor({_MARK}) FROM items WHERE {clause} AND serial <= ?",
            *(*values, self.through),
        )
        return Survivors(serials or "", checksum or 0)


class ReadItems(Query[dict[int, Item]], frozen=True):
    """By serial. Whatever an index believes, a result is an item that is there now, and that the user may see."""

    needs = (ITEMS,)
    agent: str
    user: str | None
    serials: list[int]

    def run(self, db: Reader) -> dict[int, Item]:
        # With another condition, DuckDB would decompress every text between the first and the last.
        rows = db.rows(f"SELECT serial, {ITEM_COLUMNS} FROM items WHERE {among('serial', self.serials)}")
        items = {row[0]: Item.of(row[1:]) for row in rows}
        return {
            serial: it
            for serial, it in items.items()
            if it.agent == self.agent and (it.user == self.user or (it.user is None and it.meta == SHARED))
        }


class Backlog(Struct, frozen=True):
    count: int
    texts: dict[int, str]
    """The newest of them, by serial."""


class ReadBacklog(Query[Backlog], frozen=True):
    """The items that lack a vector of this model: those of a scope, or all of an agent's."""

    needs = (ITEMS,)
    owner: Scope | str
    model: str
    dimensions: int | None
    limit: int
    length: int
    since: int = 0
    """No earlier serial is looked at."""

    def run(self, db: Reader) -> Backlog:
        if isinstance(self.owner, Scope):
            (items, *of_items), (vectors, *of_vectors) = self.owner.condition(), self.owner.owner()
        else:
            items, of_items = vectors, of_vectors = "agent = ?", [self.owner]
        since = f"serial >= {self.since:d}"
        [(count, newest)] = db.rows(
            f"""
            SELECT count(*), max(serial, {self.limit:d}) FROM items WHERE {items} AND {since} AND serial NOT IN (
                SELECT serial FROM vectors
                WHERE {vectors} AND {since} AND model = ? AND dimensions = coalesce(?, dimensions)
            )
            """,
            *(*of_items, *of_vectors, self.model, self.dimensions),
        )
        texts = f"SELECT serial, left({_SEARCHED}, {self.length:d}) FROM items WHERE {_AMONG}"
        return Backlog(count, dict(db.rows(texts, *_among(newest))) if count else {})


class Vectors(Struct, frozen=True):
    serials: list[int]
    packed: bytes


class ReadVectors(Query[Vectors], frozen=True):
    model: str
    dimensions: int
    serials: list[int]

    def run(self, db: Reader) -> Vectors:
        rows = db.rows(
            f"SELECT serial, vector FROM vectors WHERE {_AMONG} AND model = ? AND dimensions = ?",
            *(*_among(self.serials), self.model, self.dimensions),
        )
        return Vectors([serial for serial, _ in rows], b"".join([vector for _, vector in rows]))


class KeepVectors(Command[None], frozen=True):
    """The agent's vectors of any other model go. One whose item was deleted meanwhile is not kept."""

    needs = (ITEMS,)
    agent: str
    model: str
    vectors: dict[int, bytes]

    def run(self, db: Database) -> None:
        dimensions, chosen = len(next(iter(self.vectors.values()))) // 2, _among(list(self.vectors))
        db.rows(
            "DELETE FROM vectors WHERE agent = ? AND (model != ? OR dimensions != ?)",
            self.agent,
            self.model,
            dimensions,
        )
        db.rows(f"DELETE FROM vectors WHERE {_AMONG}", *chosen)
        db.rows(
            """
            INSERT INTO vectors SELECT serial, agent, person, ?, ?, from_base64(new[2])
            FROM items JOIN (SELECT unnest(from_json(?, '[["VARCHAR"]]')) AS new) ON serial = new[1]::BIGINT
            WHERE serial BETWEEN ? AND ? AND agent = ? ORDER BY serial
            """,
            self.model,
            dimensions,
            encode([(serial, b64encode(vector).decode()) for serial, vector in self.vectors.items()]),
            *(*chosen[:2], self.agent),
        )


class EmbeddedAgents(Query[list[str]], frozen=True):
    def run(self, db: Reader) -> list[str]:
        return [agent for (agent,) in db.rows("SELECT DISTINCT agent FROM vectors")]


class ReadEmbeddingState(Query[str], frozen=True):
    """Whether a model was `up` or `down` when any process last said."""

    slow = True
    name: str

    def run(self, db: Reader) -> str:
        [(state,)] = db.rows(
            f"""
            SELECT arg_max(data ->> 'state', seq) FILTER ((data ->> 'name') = ?) FROM events
            WHERE type = '{events.EMBEDDING_HEALTH}'
            """,
            self.name,
        )
        return str(state or "up")
