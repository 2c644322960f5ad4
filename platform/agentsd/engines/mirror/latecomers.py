"""Brings the workspace to a Python tool that asks for it, though nothing in its Toolset's code foretold that."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from pathlib import Path

from agentsd.contracts.errors import Failure, Fault, OutcomeUnknown
from agentsd.contracts.values import JsonObject
from agentsd.engines.mirror.mirrors import Mirror, Visit, require_kept
from agentsd.engines.mirror.needs import EVERYTHING
from agentsd.engines.mirror.protocol import Place
from agentsd.tools.plots import Plot
from agentsd.tools.territory import Territory
from agentsd.tools.tool import CallContext

_CANNOT_WAIT = (
    "on a worker, an `async` tool gets the workspace only if its Toolset's own code names it; "
    "write `context.workspace` there, or make the tool a plain `def`"
)


class Latecomer(Territory):
    """One call's. A tool on a thread can wait for the files, and one on the event loop cannot."""

    def __init__(self, find: Callable[[], tuple[Place, Mirror]]) -> None:
        self._find = find
        self._loop, self._loops_thread = asyncio.get_running_loop(), threading.get_ident()
        self._stack = AsyncExitStack()
        self._arrival: asyncio.Task[tuple[Mirror, Visit]] | None = None
        self._turned_away = self._ended = False

    def workspace(self, plot: Plot) -> Path:
        if self._arrival is None or not self._arrival.done():
            if threading.get_ident() == self._loops_thread:
                self._turned_away = True
                raise Failure(_CANNOT_WAIT, Fault.INVALID)
            asyncio.run_coroutine_threadsafe(self._wait(), self._loop).result()
        assert self._arrival
        return self._arrival.result()[0].copy.top

    async def around(
        self, call: Callable[[JsonObject, CallContext], Awaitable[object]], arguments: JsonObject, context: CallContext
    ) -> object:
        """A tool that catches the failure to get its workspace does not succeed without it."""
        async with self._stack:
            try:
                result = await call(arguments, context)
                arrived = self._arrival and await self._arrival
            finally:
                self._ended = True
                if self._arrival:
                    self._arrival.cancel()
            if arrived:
                mirror, visit = arrived
                require_kept(await mirror.save(visit))
        if self._turned_away:
            raise OutcomeUnknown(f"it ran without its workspace: {_CANNOT_WAIT}")
        return result

    async def _wait(self) -> None:
        if self._ended:
            raise Failure("the call has ended, so what it writes would not be kept")
        self._arrival = self._arrival or asyncio.create_task(self._arrive())
        await self._arrival

    async def _arrive(self) -> tuple[Mirror, Visit]:
        place, mirror = self._find()
        return mirror, await self._stack.enter_async_context(mirror.visit(place, EVERYTHING))
