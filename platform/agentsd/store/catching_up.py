"""How projections come level with the journal: for good, or for one query where nothing can be written."""

from __future__ import annotations

from collections.abc import Iterator, Set
from typing import TYPE_CHECKING, TypeVar

from agentsd.store.projection import Projection
from agentsd.store.requests import Query, sql_list

if TYPE_CHECKING:
    from agentsd.store.database import Database

_Result = TypeVar("_Result")


def statements(projection: Projection, after: int, last: int, found: Set[str]) -> Iterator[str]:
    """Those for the events between two places in the journal, which are of the types `found`."""
    # This tells the planner how few they are. Otherwise a join would hash the projection's whole table.
    limit = f"LIMIT {last - after}"
    for types, statement in projection.statements:
        if not found.isdisjoint(types):
            fresh = f"SELECT * FROM events WHERE seq > {after} AND type IN {sql_list(types)} {limit}"
            yield f"WITH fresh AS NOT MATERIALIZED ({fresh}) {statement}"


def read_unwritten(query: Query[_Result], db: Database) -> _Result:
    """On the writer's thread, in a transaction that is rolled back."""
    with db.one_moment():
        reached = dict(db.rows("SELECT name, seq FROM projections"))
        for projection in query.needs:
            for statement in statements(projection, reached.get(projection.name, 0), db.last_seq, projection.types):
                db.rows(statement)
        return query.run(db)
