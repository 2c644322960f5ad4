"""Requests about cached results."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from agentsd.store.projections import CACHE
from agentsd.store.requests import Query

if TYPE_CHECKING:
    from agentsd.store.database import Reader


class ReadCache(Query[list[str]], frozen=True):
    """The latest result under a key, as JSON, if it has not expired and is no older than the reader accepts."""

    needs = (CACHE,)
    key: str
    lifetime: float

    def run(self, db: Reader) -> list[str]:
        now = time.time()
        fresh = "SELECT value FROM cache WHERE key = ? AND expires_at > ? AND time > ? ORDER BY seq DESC LIMIT 1"
        return [value or "null" for (value,) in db.rows(fresh, self.key, now, now - self.lifetime)]
