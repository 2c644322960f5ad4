"""Writes to an agent's memory that share one commit."""

import time
from collections.abc import Callable
from typing import TypeAlias

from agentsd.contracts.events import Entry
from agentsd.contracts.values import Json, JsonObject
from agentsd.supplies import Supplies

Record: TypeAlias = Callable[[str, JsonObject, Json], None]
"""Takes an event's type, data and payload."""


class Writes:
    """Recording stores nothing, so it may be done on a thread, and given up halfway."""

    def __init__(self, supplies: Supplies, agent: str, facts: JsonObject) -> None:
        self._store = supplies.store
        self._encode = supplies.secrets.encode
        self._agent = agent
        self._facts = facts
        self.entries: list[Entry] = []

    def record(self, event_type: str, data: JsonObject, payload: Json) -> None:
        text = None if payload is None else self._encode(payload)
        facts = self._encode(data | self._facts)
        self.entries.append((time.time(), None, None, self._agent, event_type, None, facts, text))

    async def commit(self) -> None:
        self._store.check_writable()
        for entry in self.entries:
            self._store.append(entry)
        await self._store.acknowledged()
