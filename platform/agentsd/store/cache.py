"""Requests about cached results."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from agentsd.contracts.files import ARTIFACT_PREFIX
from agentsd.store.projections import CACHE
from agentsd.store.requests import Query

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class ReadCache(Query[list[tuple[str, str | None]]], frozen=True):
    """The latest result under a key, as JSON, if it has not expired and is no older than the reader accepts.

    If it names an artifact, it comes with the run that has the file, unless that run is gone.
    """

    needs = (CACHE,)
    key: str
    lifetime: float

    def run(self, db: Reader) -> list[tuple[str, str | None]]:
        now = time.time()
        fresh = "SELECT value, seq FROM cache WHERE key = ? AND expires_at > ? AND time > ? ORDER BY seq DESC LIMIT 1"
        for value, seq in db.rows(fresh, self.key, now, now - self.lifetime):
            roots = db.rows("SELECT root FROM events WHERE seq = ?", seq) if ARTIFACT_PREFIX in (value or "") else []
            return [(value or "null", roots[0][0] if roots else None)]
        return []
