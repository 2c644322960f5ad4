"""What the server's `--watch` last made of the files."""

from agentsd.contracts import events
from agentsd.contracts.events import Event, Row
from agentsd.contracts.values import JsonObject
from agentsd.store.timeline import Timeline
from agentsd.supplies import Supplies

_REPORTS = (events.RELOAD_CHANGED, events.SERVER_STARTED)
_CHANGES = frozenset({*_REPORTS, events.RESTORED})


class Reloads:
    """The report may lie far back in the journal. A server hears of each new one, and so looks only then."""

    def __init__(self, supplies: Supplies) -> None:
        self._store = supplies.store
        self._found: list[Row] = []
        self._changes, self._found_at = 1, 0
        self._store.observe(self._notice)

    async def latest(self) -> JsonObject | None:
        """None unless a server is watching."""
        if not self._store.folder.server_lock.held:
            return None
        if self._found_at != (changes := self._changes) or not self._store.server:
            self._found, self._found_at = await self._store.ask(Timeline(1, types=_REPORTS)), changes
        return next((Event.of(row).data for row in self._found if row[5] == events.RELOAD_CHANGED), None)

    def _notice(self, rows: list[Row] | None) -> None:
        self._changes += rows is None or not _CHANGES.isdisjoint([row[5] for row in rows])
