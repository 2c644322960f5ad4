"""An agent's key-value memory. A write is an event, so it commits with whatever caused it."""

from collections.abc import Callable
from typing import TypeAlias

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.values import Json, JsonObject
from agentsd.store.memory import MemoryItem, ReadMemory
from agentsd.store.store import Store

MAX_KEY_LENGTH = 1024

Record: TypeAlias = Callable[[str, JsonObject, Json], None]


class Values:
    def __init__(self, store: Store, identity: str) -> None:
        self._store = store
        self._identity = identity

    async def get(self, key: str) -> MemoryItem | None:
        return next(iter(await self._store.ask(ReadMemory(self._identity, key=key))), None)

    async def items(self, prefix: str = "", after: str | None = None, limit: int | None = None) -> list[MemoryItem]:
        return await self._store.ask(ReadMemory(self._identity, prefix=prefix or None, after=after, limit=limit))


def set_value(record: Record, key: str, value: Json) -> None:
    if not 0 < len(key) <= MAX_KEY_LENGTH:
        raise InvalidInput(f"a key has between 1 and {MAX_KEY_LENGTH} characters")
    record(events.MEMORY_SET, {"key": key}, value)


def delete_value(record: Record, key: str) -> None:
    record(events.MEMORY_DELETED, {"key": key}, None)
