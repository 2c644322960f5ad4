"""The turns that the server holds for one run, whichever process is executing it."""

import asyncio

from agentsd.engines.journal.lanes import Lanes, Turn


class Loan:
    """A lane that is entered twice is held once, so a request may be sent again and a run may change hands."""

    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._turns: dict[str, asyncio.Task[Turn]] = {}
        self.kept: str | None = None
        """The run's own thread. No later turn on it may start while the run is between two workers."""

    @property
    def held(self) -> list[str]:
        return [name for name, entering in self._turns.items() if entering.done()]

    def ask(self, name: str, width: int = 1, party: str | None = None) -> asyncio.Task[Turn]:
        if name not in self._turns:
            self._turns[name] = asyncio.create_task(self._lanes.enter(name, width, party))
        return self._turns[name]

    async def enter(self, name: str, width: int = 1, party: str | None = None) -> str:
        try:
            await self.ask(name, width, party)
        except asyncio.CancelledError:
            self.leave(name)
            raise
        return name

    def leave(self, turn: str) -> None:
        if turn != self.kept and (entering := self._turns.pop(turn, None)):
            entering.cancel()
            entering.add_done_callback(lambda it: None if it.cancelled() else self._lanes.leave(it.result()))

    def leave_all(self) -> None:
        for name in list(self._turns):
            self.leave(name)

    def close(self) -> None:
        self.kept = None
        self.leave_all()
