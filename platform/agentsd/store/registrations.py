"""Requests about the tools that harnesses have registered."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agentsd.contracts import events
from agentsd.store.requests import Query

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class LastRegistered(Query[str | None], frozen=True):
    """The specs of a Toolset's latest registration, as JSON."""

    slow = True
    toolset: str

    def run(self, db: Reader) -> str | None:
        rows = db.rows(
            f"""
            SELECT payload FROM events WHERE seq = (
                SELECT max(seq) FROM events WHERE type = '{events.TOOLSET_REGISTERED}' AND (data ->> 'name') = ?
            )
            """,
            self.toolset,
        )
        return rows[0][0] if rows else None
