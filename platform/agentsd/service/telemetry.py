"""Exports a server's runs as OpenTelemetry traces, read from the journal at the exporter's own pace."""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from agentsd.contracts import tracing
from agentsd.contracts.errors import AgentsdError, StoreError
from agentsd.service.bell import Bell
from agentsd.service.core import Core
from agentsd.service.spans import TRACED, Spans, captures_content
from agentsd.store.monitoring import Beginnings, LastStart, ReadOn

if TYPE_CHECKING:
    from agentsd.service.otlp import Exporter

_log = logging.getLogger("agentsd.telemetry")

_PARTING_TIME = 5.0


async def keep_exporting(core: Core) -> None:
    """A server's duty."""
    if not tracing.is_exported():
        return
    through = await core.store.ask(LastStart())
    try:
        exporter = await asyncio.to_thread(_exporter)
    except AgentsdError as error:
        _log.error("no traces are exported: %s", error)
        return
    traces = _Traces(core, exporter, through)
    try:
        async for _ in Bell(core.store, TRACED).rings():
            await traces.catch_up()
    finally:
        with suppress(TimeoutError):
            async with asyncio.timeout(_PARTING_TIME):
                await traces.catch_up()
        await asyncio.to_thread(exporter.close)


def _exporter() -> "Exporter":
    try:
        from agentsd.service.otlp import Exporter
    except ImportError:
        raise AgentsdError("they need the extra `otel`: pip install 'agentsd[otel]'") from None
    return Exporter()


class _Traces:
    def __init__(self, core: Core, exporter: "Exporter", through: int) -> None:
        self._store = core.store
        self._exporter = exporter
        self._through = through
        self._spans = Spans()

    async def catch_up(self) -> None:
        more = True
        with suppress(StoreError):  # the store has said why, and its recovery rings the bell
            while more:
                page = await self._store.ask(ReadOn(self._through, TRACED, payloads=captures_content()))
                runs = list({row[3] for row in page.rows if row[3]})
                beginnings = await self._store.ask(Beginnings(runs)) if runs else {}
                self._through, more = page.through, page.more
                if spans := self._spans.ended_in(page.rows, beginnings):
                    await asyncio.shield(asyncio.to_thread(self._exporter.export, spans))
