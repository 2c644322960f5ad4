"""What the calls of every Toolset pass: its time limit, its cap on concurrency and its circuit breaker."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext

from msgspec.structs import replace

from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.toolset import Toolset
from agentsd.models.breaker import Breaker
from agentsd.tools.sources.opened import Opened, Unreachable
from agentsd.tools.tool import CallContext, Tool

DEFAULT_TIMEOUT = 120.0
THRESHOLD = 5

_TIMER_SLACK = 0.95
"""The engine's clock starts a moment before the call does."""


def time_limit(toolset: Toolset, spec: ToolSpec) -> float | None:
    """Python code has none unless it is given one, since it need not be waiting for anything."""
    return spec.timeout or toolset.timeout or (None if toolset.python else DEFAULT_TIMEOUT)


class Guard:
    def __init__(self, toolset: Toolset, opened: Opened, breaker: Breaker, slots: asyncio.Semaphore | None) -> None:
        self._toolset = toolset
        self._prepare = opened.prepare
        self._independent = opened.independent
        self._breaker = breaker
        self._slots = slots

    def around(self, tool: Tool) -> Tool:
        limit, breaker = time_limit(self._toolset, tool.spec), self._breaker
        if tool.spec.name in self._independent:
            return replace(tool, spec=replace(tool.spec, timeout=limit), turn=self._slot if self._slots else None)

        async def call(arguments: JsonObject, context: CallContext) -> object:
            if breaker.failures:
                self._check()
                breaker.rest()  # if the breaker is open, this call is the one probe
            started = time.monotonic()
            try:
                result = await tool.call(arguments, context)
            except Failure as failure:
                if isinstance(failure, Unreachable) or failure.fault in (Fault.TIMEOUT, Fault.UNKNOWN):
                    breaker.failed(failure.message)
                elif failure.fault is Fault.ERROR:  # the others are refusals that may not have reached it
                    breaker.answered()
                raise
            except asyncio.CancelledError:
                # A run that is cancelled, or a step's shorter timeout, says nothing about the source.
                if limit and time.monotonic() - started >= limit * _TIMER_SLACK:
                    breaker.failed(f"{tool.spec.name} timed out after {format_duration(limit)}")
                raise
            if breaker.failures:
                breaker.answered()
            return result

        turn = self._turn if self._slots or self._prepare else None
        return replace(tool, spec=replace(tool.spec, timeout=limit), call=call, turn=turn)

    @asynccontextmanager
    async def _slot(self) -> AsyncIterator[None]:
        async with self._slots or nullcontext():
            yield

    @asynccontextmanager
    async def _turn(self) -> AsyncIterator[None]:
        """All the waiting that comes before a call is sent."""
        async with self._slot():
            self._check()
            try:
                if self._prepare:
                    await self._prepare()
            except Unreachable as failure:
                self._breaker.failed(failure.message)
                raise
            yield

    def _check(self) -> None:
        if refusal := self._breaker.resting:
            raise Failure(f"the Toolset '{self._toolset.name}' was {refusal}")
