"""Requests that copy the store, or part of it, to another file while it is being written to."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from agentsd.store.memory import REMEMBERED
from agentsd.store.projections import RUNS
from agentsd.store.requests import Query
from agentsd.store.views import VIEWS

if TYPE_CHECKING:
    from agentsd.store.database import Reader

SNAPSHOT = "snapshot.duckdb"


def _emptied(folder: str) -> Path:
    """A holder that died may have begun the same request."""
    for leftover in Path(folder).glob(f"{SNAPSHOT}*"):
        leftover.unlink()
    return Path(folder, SNAPSHOT)


class CopyStore(Query[None], frozen=True):
    """The inbox is copied too, and the projections as far as they have come, so this writes nothing to the store."""

    slow, reads_events = True, False
    folder: str

    def run(self, db: Reader) -> None:
        [(name,)] = db.rows("SELECT current_database()")
        with db.attached(_emptied(self.folder), "snapshot"):
            db.rows(f'COPY FROM DATABASE "{name}" TO snapshot')


class CopyViews(Query[None], frozen=True):
    """Copy the rows that these views are made of. The other views' tables are made empty."""

    needs = (RUNS, *REMEMBERED)
    slow = own_transaction = True
    folder: str
    views: list[str]
    names: dict[str, str]
    """The agents whose names differ from their identities."""

    def run(self, db: Reader) -> None:
        named = "coalesce(map(?::VARCHAR[], ?::VARCHAR[])[agent], agent) AS agent"
        with db.attached(_emptied(self.folder), "snapshot"):
            db.rows("CREATE SCHEMA snapshot.stored")
            for name, view in VIEWS.items():
                rows = f"SELECT * REPLACE ({named}) FROM ({view.source}) WHERE {name in self.views}"
                db.rows(f"CREATE TABLE snapshot.stored.{name} AS {rows}", list(self.names), list(self.names.values()))
