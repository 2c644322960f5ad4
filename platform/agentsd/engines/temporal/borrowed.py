"""A run as its worker has it: the server keeps the lanes of the whole cluster."""

import asyncio
from collections.abc import Callable, Iterable
from contextlib import suppress

from agentsd.contracts.errors import StoreError
from agentsd.contracts.events import Row
from agentsd.engines.deployments import Deployment
from agentsd.engines.journal.execution import Execution, Submit
from agentsd.engines.journal.run import Services
from agentsd.store.store import Store
from agentsd.store.workers import EnterLane, LeaveLane, Lent

_STALLED_AFTER = 0.25


class Borrowed(Execution):
    def __init__(self, root: str, services: Services, lent: Lent, submit: Submit, on_stall: Callable[[], None]) -> None:
        """`on_stall` is called if it is kept waiting for a turn."""
        self._turns = _Turns(services.store, root, lent.lanes, on_stall)
        self._rows = lent.rows
        super().__init__(root, services, self._turns, submit)

    async def load(self, rows: list[Row] | None = None) -> list[Row]:
        given, self._rows = self._rows, []
        return await super().load(given or rows)

    async def run(self, deployment: Deployment) -> None:
        await super().run(deployment)
        for task in self._turns.leaving:  # its last word ends all its turns
            task.cancel()


class _Turns:
    def __init__(self, store: Store, root: str, held: Iterable[str], on_stall: Callable[[], None]) -> None:
        self._store = store
        self._root = root
        self._held = set(held)
        self._on_stall = on_stall
        self.leaving: set[asyncio.Task[None]] = set()

    async def enter(self, name: str, width: int = 1, party: str | None = None) -> str:
        if name in self._held:
            self._held.remove(name)
            return name
        if self.leaving:
            await asyncio.wait(self.leaving)
        stalling = asyncio.get_running_loop().call_later(_STALLED_AFTER, self._on_stall)
        try:
            await self._store.ask(EnterLane(self._root, name, width, party))
        except asyncio.CancelledError:
            self.leave(name)
            raise
        finally:
            stalling.cancel()
        return name

    def leave(self, turn: str) -> None:
        self.leaving.add(task := asyncio.create_task(self._leave(turn)))
        task.add_done_callback(self.leaving.discard)

    async def _leave(self, name: str) -> None:
        """A request follows the events so far, so the next turn on a thread finds this one's."""
        with suppress(StoreError):
            await self._store.ask(LeaveLane(self._root, name))
