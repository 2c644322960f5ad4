"""`/api/v1/logs`."""

import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress
from typing import Annotated

from msgspec import Meta, Struct
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from agentsd.contracts.errors import InvalidInput, StoreError
from agentsd.contracts.values import encode
from agentsd.server.http import json_response, read_query
from agentsd.service.logs import LogPage
from agentsd.service.platform import Platform
from agentsd.store.logs import Level

_KEEP_ALIVE = 15.0


class LogFilter(Struct, forbid_unknown_fields=True):
    agent: str | None = None
    run: str | None = None
    level: Level = "info"
    limit: Annotated[int, Meta(ge=0, le=10_000)] = 100
    after: Annotated[int, Meta(ge=0, le=10**18)] | None = None
    follow: bool = False


def log_routes(platform: Platform) -> list[Route]:
    async def logs(request: Request) -> Response:
        wanted = read_query(request, LogFilter)
        after = wanted.after
        if last := request.headers.get("last-event-id"):
            if not (last.isascii() and last.isdigit() and len(last) < 19):
                raise InvalidInput("Last-Event-ID must be the id of an event")
            after = int(last)
        if wanted.follow:
            pages = platform.logs.follow(
                wanted.agent, run=wanted.run, level=wanted.level, limit=wanted.limit, after=after
            )
            headers = {"Cache-Control": "no-store", "X-Accel-Buffering": "no"}
            return StreamingResponse(
                _server_sent(platform, await anext(pages), pages), 200, headers, "text/event-stream"
            )
        page = await platform.logs.read(
            wanted.agent, run=wanted.run, level=wanted.level, limit=wanted.limit, after=after
        )
        return json_response(page.lines)

    return [Route("/api/v1/logs", logs)]


async def _server_sent(platform: Platform, page: LogPage, pages: AsyncGenerator[LogPage]) -> AsyncIterator[str]:
    """It ends when the server stops or the store fails. The last id that was sent says where to go on."""
    spoke_at = -_KEEP_ALIVE
    async with aclosing(pages):
        with suppress(StoreError):
            while not platform.core.engine.draining:
                if page.lines or time.monotonic() - spoke_at > _KEEP_ALIVE:
                    lines = "".join(f"id: {line.seq}\nevent: log\ndata: {encode(line)}\n\n" for line in page.lines)
                    yield f"{lines}id: {page.through}\n\n"
                    spoke_at = time.monotonic()
                page = await anext(pages)
