"""The journal, read as a log."""

import asyncio
from collections.abc import AsyncGenerator
from datetime import datetime
from typing import Annotated, TypeAlias

from msgspec import Meta, Struct

from agentsd.contracts.errors import InvalidInput, unknown
from agentsd.contracts.events import Event
from agentsd.service.core import Core
from agentsd.service.log_messages import message_of
from agentsd.store.logs import LEVELS, Level, ReadLog
from agentsd.store.runs import GetRun

_POLL = 0.2
_PAGE = 2000

LineCount: TypeAlias = Annotated[int, Meta(ge=0, le=10_000)]


class LogLine(Struct, frozen=True):
    seq: int
    at: datetime
    level: Level
    type: str
    agent: str | None
    run: str | None
    position: str | None
    message: str


class LogPage(Struct, frozen=True):
    lines: list[LogLine]
    through: int
    """Pass this as `after` to go on from here."""


class Logs:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def read(
        self,
        agent: str | None = None,
        *,
        run: str | None = None,
        level: Level = "info",
        limit: LineCount = 100,
        after: int | None = None,
        before: int | None = None,
    ) -> LogPage:
        """The latest lines at this level or above or, with `after`, the first that follow it. Oldest first. For older
        lines, give the first one's `seq` as `before`."""
        return await self._page(await self._request(agent, run, level), limit, after, before)

    async def follow(
        self,
        agent: str | None = None,
        *,
        run: str | None = None,
        level: Level = "info",
        limit: LineCount = 100,
        after: int | None = None,
    ) -> AsyncGenerator[LogPage]:
        """The latest lines and then each new one, in pages that come several times a second, and are often empty.

        It keeps only its place in the journal, so it misses nothing when the store changes hands.
        """
        request = await self._request(agent, run, level)
        page = await self._page(request, limit if after is None else _PAGE, after)
        while True:
            yield page
            if len(page.lines) < _PAGE:
                await asyncio.sleep(_POLL)
            page = await self._page(request, _PAGE, page.through)

    async def _request(self, agent: str | None, run: str | None, level: Level) -> tuple[Level, str | None, str | None]:
        if level not in LEVELS:
            raise InvalidInput(unknown("level", level, LEVELS))
        if run:
            await self._core.current()
            await self._core.store.ask(GetRun(run))
        return level, await self._core.identity(agent) if agent else None, run or None

    async def _page(
        self, request: tuple[Level, str | None, str | None], limit: int, after: int | None, before: int | None = None
    ) -> LogPage:
        if not self._core.folder.in_use:
            return LogPage([], 0)
        found, live = await self._core.store.ask(ReadLog(limit, *request, after, before)), await self._core.visible()
        lines = []
        for level, row in found.rows:
            event = Event.of(row)
            agent = live.name(event.agent) if live and event.agent else event.agent
            lines.append(
                LogLine(event.seq, event.at, level, event.type, agent, event.run, event.position, message_of(event))
            )
        return LogPage(lines, found.through)
