"""Runs, memory and the timeline as CSV or JSON, read and sent a page at a time."""

import asyncio
import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime
from operator import attrgetter
from typing import TypeAlias

from starlette.requests import Request
from starlette.responses import Response, StreamingResponse

from agentsd.contracts.errors import check_known
from agentsd.contracts.runs import Status
from agentsd.contracts.values import encode
from agentsd.server.auth import require
from agentsd.server.dashboard.pages import one_of, page, text
from agentsd.service.platform import Platform

_Pages: TypeAlias = AsyncIterator[Sequence[object]]

_PAGE = 500
_FORMULA = re.compile(r"[\t\r\n]|\s*[-=+@＝＋－＠]")


async def _runs(request: Request, platform: Platform) -> _Pages:
    agent, status, before = text(request, "agent"), one_of(request, "status", Status), None
    while runs := await platform.runs.list(agent, status=status, limit=_PAGE, before=before):
        yield runs
        before = runs[-1].id


async def _timeline(request: Request, platform: Platform) -> _Pages:
    agent, run, types, before = text(request, "agent"), text(request, "run"), text(request, "type") or "", None
    while events := await platform.runs.timeline(agent, run=run, types=types.split(), limit=_PAGE, before=before):
        yield events[::-1]
        before = events[0].seq


async def _values(request: Request, platform: Platform) -> _Pages:
    agent, user, space, after = text(request, "agent") or "", text(request, "user"), text(request, "space"), ""
    while values := await platform.memory.list(agent, user=user, space=space, limit=_PAGE, after=after):
        yield values
        after = values[-1].key


async def _items(request: Request, platform: Platform) -> _Pages:
    agent, user, before = text(request, "agent") or "", text(request, "user"), None
    while (found := await platform.items.list(agent, user=user, before=before, limit=_PAGE)).items:
        yield found.items
        if (before := found.next) is None:
            return


_SOURCES: dict[str, tuple[Callable[[Request, Platform], _Pages], str]] = {
    "runs": (
        _runs,
        "id agent skill status created_at ended_at trigger by thread user parent revision usage.input_tokens "
        "usage.output_tokens usage.usd usage.model_calls usage.tool_calls error output",
    ),
    "timeline": (_timeline, "seq at type agent run root position data payload"),
    "memory": (_values, "key value updated_at expires_at"),
    "items": (_items, "id kind at user thread speaker key text"),
}


def cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless a quote comes before it."""
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    if isinstance(value, datetime):
        return value.isoformat()
    return encode(value) if isinstance(value, (dict, list, bool)) else value


def _lines(rows: Sequence[Sequence[object]]) -> str:
    """All text is quoted, so that a spreadsheet which splits at semicolons finds no new cell inside it."""
    csv.writer(written := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC).writerows(map(cell, row) for row in rows)
    return written.getvalue()


async def _export(request: Request, platform: Platform) -> Response:
    file, files = request.path_params["file"], [f"{name}.{form}" for name in _SOURCES for form in ("csv", "json")]
    check_known("export", file, files)
    source, columns = _SOURCES[file.partition(".")[0]]
    pages, as_csv, fields = source(request, platform), file.endswith(".csv"), attrgetter(*columns.split())
    first: Sequence[object] = await anext(pages, [])  # what can be refused is refused before the download begins

    def written(rows: Sequence[object]) -> str:
        return _lines([fields(row) for row in rows]) if as_csv else ",\n".join(map(encode, rows))

    async def content() -> AsyncIterator[str]:
        yield "\ufeff" + _lines([columns.replace("usage.", "").split()]) if as_csv else "["
        yield await asyncio.to_thread(written, first)
        async for rows in pages:
            require(request, "read")
            yield ("" if as_csv else ",\n") + await asyncio.to_thread(written, rows)
        yield "" if as_csv else "]\n"

    headers = {"Content-Disposition": f'attachment; filename="{file}"'}
    return StreamingResponse(content(), 200, headers, "text/csv" if as_csv else "application/json")


ROUTES = (page("/ui/export/{file}", "read", _export),)
