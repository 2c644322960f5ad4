"""The request that tells which runs are in line behind each other."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from agentsd.store.projections import RUNS, WAITS
from agentsd.store.requests import Query

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class Keyed(Struct, frozen=True):
    run: str
    key: str
    waiting: bool
    doubts: list[tuple[str, str]]
    """The run and position of each write whose outcome is unknown."""


class KeyedRuns(Query[list[Keyed]], frozen=True):
    """The unfinished runs that have a key, oldest first."""

    needs = (RUNS, WAITS)

    def run(self, db: Reader) -> list[Keyed]:
        doubts: dict[str, list[tuple[str, str]]] = {}
        for root, run, place in db.rows("SELECT root, run, place FROM waits WHERE (data ->> 'kind') = 'unknown'"):
            doubts.setdefault(root, []).append((run, place))
        rows = db.rows(
            "SELECT id, origin ->> 'key' AS key, status = 'waiting' FROM runs "
            "WHERE status IN ('queued', 'running', 'waiting') AND key IS NOT NULL ORDER BY first_seq"
        )
        return [Keyed(run, key, waiting, doubts.get(run, [])) for run, key, waiting in rows]
