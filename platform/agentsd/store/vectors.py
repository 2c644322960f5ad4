"""Requests about the items' vectors: which are missing, keeping them and reading them."""

from __future__ import annotations

from base64 import b64encode
from typing import TYPE_CHECKING, Any

from msgspec import Struct

from agentsd.contracts import events
from agentsd.contracts.values import encode
from agentsd.store.item_projections import ITEMS
from agentsd.store.requests import Command, Query
from agentsd.store.search import SEARCHED, Scope

if TYPE_CHECKING:
    from agentsd.store.database import Database, Reader

_AMONG = "serial BETWEEN ? AND ? AND serial IN (SELECT unnest(from_json(?, '[\"BIGINT\"]')))"


def _among(serials: list[int]) -> tuple[int, int, str]:
    return min(serials), max(serials), encode(serials)


class Unembedded(Struct, frozen=True):
    """The items that lack a vector of this model: those of a scope, or all of an agent's."""

    owner: Scope | str
    model: str
    dimensions: int | None

    def condition(self, span: str = "true") -> tuple[Any, ...]:
        """SQL, and then its parameters. Only the serials in `span` are looked at."""
        if isinstance(self.owner, Scope):
            (items, *of_items), (vectors, *of_vectors) = self.owner.condition(), self.owner.owner()
        else:
            items, of_items = vectors, of_vectors = "agent = ?", [self.owner]
        clause = f"""
            {items} AND {span} AND serial NOT IN (
                SELECT serial FROM vectors
                WHERE {vectors} AND {span} AND model = ? AND dimensions = coalesce(?, dimensions)
            )
        """
        return clause, *of_items, *of_vectors, self.model, self.dimensions


class CountUnembedded(Query[int], frozen=True):
    needs = (ITEMS,)
    items: Unembedded

    def run(self, db: Reader) -> int:
        clause, *values = self.items.condition()
        return int(db.rows(f"SELECT count(*) FROM items WHERE {clause}", *values)[0][0])


class FindUnembedded(Query[list[int]], frozen=True):
    """The serials of the newest, from `since` on, in rising order."""

    needs = (ITEMS,)
    items: Unembedded
    since: int
    limit: int

    def run(self, db: Reader) -> list[int]:
        clause, *values = self.items.condition(f"serial >= {self.since:d}")
        [(serials,)] = db.rows(f"SELECT list_sort(list(serial))[-{self.limit:d}:] FROM items WHERE {clause}", *values)
        return serials or []


class ReadUnembedded(Query[dict[int, str]], frozen=True):
    """The start of the text of each of these that is still there, and still has no vector."""

    needs = (ITEMS,)
    items: Unembedded
    serials: list[int]
    length: int

    def run(self, db: Reader) -> dict[int, str]:
        clause, *values = self.items.condition(f"serial BETWEEN {min(self.serials):d} AND {max(self.serials):d}")
        sql = f"SELECT serial, left({SEARCHED}, {self.length:d}) FROM items WHERE {clause} AND {_AMONG}"
        return dict(db.rows(sql, *values, *_among(self.serials)))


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
    """One whose item was deleted meanwhile is not kept."""

    needs = (ITEMS,)
    agent: str
    model: str
    vectors: dict[int, bytes]
    sweep: bool = True
    """The agent's vectors of any other model go. That reads them all."""

    def run(self, db: Database) -> None:
        dimensions, chosen = len(next(iter(self.vectors.values()))) // 2, _among(list(self.vectors))
        if self.sweep:
            others = "agent = ? AND (model != ? OR dimensions != ?)"
            db.rows(f"DELETE FROM vectors WHERE {others}", self.agent, self.model, dimensions)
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
