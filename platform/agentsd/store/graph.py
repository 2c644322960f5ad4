"""The request that walks an agent's graph."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from agentsd.contracts.values import JsonObject, decode
from agentsd.store.memory_projections import GRAPH
from agentsd.store.requests import Query, where

if TYPE_CHECKING:
    from agentsd.store.database import Reader

MAX_NAME_LENGTH = 256
MAX_PROPERTIES_BYTES = 4 << 10

_OWN = "WITH own AS NOT MATERIALIZED (FROM graph WHERE agent = ? AND person IS NOT DISTINCT FROM ?)"
_ENDS = {
    "out": [("source", "target")],
    "in": [("target", "source")],
    "both": [("source", "target"), ("target", "source")],
}
_RELATIONS_PER_ENTITY = 2


class Entity(Struct, frozen=True):
    name: str
    type: str | None
    properties: JsonObject
    depth: int
    """How many relations lie between it and where the walk began."""


class Relation(Struct, frozen=True):
    source: str
    relation: str
    target: str
    properties: JsonObject


class Subgraph(Struct, frozen=True):
    entities: list[Entity]
    relations: list[Relation]
    truncated: bool
    """Whether `fan_out` or `limit` left something out."""


class Walk(Query[Subgraph], frozen=True, kw_only=True):
    """Breadth first, from the entities that match. An entity exists if it was saved, or if a relation names it."""

    needs = (GRAPH,)
    agent: str
    user: str | None
    entity: str | None = None
    search: str | None = None
    type: str | None = None
    relation: str | None = None
    direction: Literal["out", "in", "both"]
    depth: int
    fan_out: int
    limit: int

    def run(self, db: Reader) -> Subgraph:
        starts = self._starts(db)
        depths = dict.fromkeys(starts[: self.limit], 0)
        truncated = len(starts) > self.limit
        relations: dict[tuple[str, str, str], str | None] = {}
        for depth in range(self.depth):
            frontier = [name for name, found_at in depths.items() if found_at == depth]
            for far, rank, source, relation, target, properties in self._steps(db, frontier) if frontier else ():
                if (source, relation, target) in relations:
                    continue
                no_room = len(relations) >= self._most_relations or (far not in depths and len(depths) >= self.limit)
                if rank > self.fan_out or no_room:
                    truncated = True
                else:
                    depths.setdefault(far, depth + 1)
                    relations[source, relation, target] = properties
        saved = "SELECT source, type, properties FROM own WHERE relation IS NULL AND source IN (SELECT unnest(?))"
        rows = self._rows(db, saved, list(depths)) if depths else []
        details = {name: (kind, decode(properties or "{}")) for name, kind, properties in rows}
        return Subgraph(
            [Entity(name, *details.get(name, (None, {})), depth) for name, depth in depths.items()],
            [Relation(*ends, decode(properties or "{}")) for ends, properties in relations.items()],
            truncated,
        )

    @property
    def _most_relations(self) -> int:
        return self.limit * _RELATIONS_PER_ENTITY

    def _starts(self, db: Reader) -> list[str]:
        clause, values = where(
            ("name = ?", self.entity),
            ("contains(lower(strip_accents(name)), lower(strip_accents(?)))", self.search),
            ("type = ?", self.type),
        )
        names = "SELECT source AS name, type FROM own UNION ALL SELECT target, NULL FROM own WHERE target IS NOT NULL"
        rows = self._rows(
            db, f"SELECT DISTINCT name FROM ({names}) {clause} ORDER BY 1 LIMIT ?", *values, self.limit + 1
        )
        return [name for (name,) in rows]

    def _steps(self, db: Reader, frontier: list[str]) -> list[Any]:
        """Each entity's newest relations first, and every entity's first before any one's second.

        A relation can come once from each end, and one more than there is room for tells that some are left out.
        """
        steps = " UNION ALL ".join(
            f"SELECT {near} AS near, {far} AS far, * FROM own" for near, far in _ENDS[self.direction]
        )
        clause, values = where(("near IN (SELECT unnest(?))", frontier), ("relation = ?", self.relation))
        return self._rows(
            db,
            f"""
            SELECT far, row_number() OVER (PARTITION BY near ORDER BY time DESC, relation, far) AS rank,
                source, relation, target, properties
            FROM ({steps}) {clause} AND relation IS NOT NULL QUALIFY rank <= ? ORDER BY rank, near LIMIT ?
            """,
            *values,
            self.fan_out + 1,
            2 * self._most_relations + 1,
        )

    def _rows(self, db: Reader, sql: str, *values: object) -> list[Any]:
        return db.rows(f"{_OWN} {sql}", self.agent, self.user, *values)
