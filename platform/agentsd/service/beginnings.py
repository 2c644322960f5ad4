"""The first events of the streamed runs that this process has started, so that their readers need no query.

A query waits for the commit in flight and for the tables to catch up, which takes longer than a short run.
"""

import asyncio
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from agentsd.contracts import events
from agentsd.contracts.events import Row
from agentsd.contracts.runs import Run
from agentsd.service.feed import bytes_of
from agentsd.supplies import Supplies

_MAX_BYTES = 128 << 10


class _Beginning(NamedTuple):
    run: Run
    rows: list[Row]


class Beginnings:
    def __init__(self, supplies: Supplies) -> None:
        self._store = supplies.store
        self._kept: dict[str, _Beginning] = {}

    def keep(self, run: Run, working: asyncio.Future[Any]) -> None:
        """From before its first commit, until it leaves this process or its events outgrow the limit."""
        kept, size, keeping = _Beginning(run, []), 0, ExitStack()

        def take(rows: list[Row] | None) -> None:
            nonlocal size
            stored = [row for row in rows or () if row[5] != events.MODEL_DELTA]
            size += bytes_of(stored)
            kept.rows.extend(stored)
            if rows is None or size > _MAX_BYTES:
                keeping.close()

        self._kept[run.id] = kept
        keeping.callback(kept.rows.clear)
        keeping.callback(self._kept.pop, run.id)
        keeping.enter_context(self._store.following(run.id, take))
        working.add_done_callback(lambda _: keeping.close())

    def queued(self, run_id: str) -> Run | None:
        """The run as it was queued, which tells whose it is but not how it stands."""
        return self._kept[run_id].run if run_id in self._kept else None

    def rows(self, root: str) -> Sequence[Row] | None:
        """All that is stored of the run so far."""
        return self._kept[root].rows if root in self._kept else None
