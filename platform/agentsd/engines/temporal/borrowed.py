"""A run's turns as its worker has them: the server keeps the lanes of the whole cluster."""

import asyncio
from contextlib import suppress

from agentsd.contracts.errors import StoreError
from agentsd.store.store import Store
from agentsd.store.workers import EnterLane, LeaveLane


class BorrowedTurns:
    def __init__(self, store: Store, root: str) -> None:
        self._store = store
        self._root = root
        self._leaving: set[asyncio.Task[None]] = set()

    async def enter(self, name: str, width: int = 1, party: str | None = None) -> str:
        if self._leaving:
            await asyncio.wait(self._leaving)
        try:
            await self._store.ask(EnterLane(self._root, name, width, party))
        except asyncio.CancelledError:
            self.leave(name)
            raise
        return name

    def leave(self, turn: str) -> None:
        self._leaving.add(task := asyncio.create_task(self._leave(turn)))
        task.add_done_callback(self._leaving.discard)

    async def _leave(self, name: str) -> None:
        """A request follows the events so far, so the next turn on a thread finds this one's."""
        with suppress(StoreError):
            await self._store.ask(LeaveLane(self._root, name))
