"""Searches through ddgs, or a SearXNG server."""

import re
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from typing import NamedTuple

from msgspec import Struct
from yarl import URL

from agentsd.contracts.errors import Failure, Fault, ToolError
from agentsd.contracts.values import Json
from agentsd.manifests.sources.web import WebSource
from agentsd.policy.addresses import host_of
from agentsd.supplies import Supplies
from agentsd.tools.builtin import http
from agentsd.tools.builtin.http_client import NoAnswer
from agentsd.tools.builtin.http_request import Request
from agentsd.tools.sources import methods
from agentsd.tools.sources.opened import Unreachable
from agentsd.tools.sources.workers import Workers
from agentsd.tools.tool import CallContext

_LONGEST_TEXT = 1000
_LONGEST_URL = 2000
_SAFETY = {"off": ("off", 0), "moderate": ("moderate", 1), "strict": ("on", 2)}
"""As ddgs and SearXNG name each."""
_ALWAYS_FOUND = "weather"
_ENCYCLOPEDIA = re.compile(r"https://[^/]*(wikipedia\.org|grokipedia\.com)/")
"""ddgs asks these too, and they answer while the engines that search the web refuse."""


class Search(NamedTuple):
    source: WebSource
    query: str
    limit: int
    within: str | None
    news: bool


class Result(Struct, frozen=True):
    url: str
    title: str
    snippet: str
    source: str
    published: str


async def find(search: Search, supplies: Supplies, context: CallContext) -> list[Result]:
    if search.source.searxng:
        rows = await _searxng(search, supplies, context)
    else:
        rows = await supplies.shared(Workers).run(_ddgs, search)
    return [
        Result(url, *(str(text or "")[:_LONGEST_TEXT] for text in texts))
        for url, *texts in rows
        if isinstance(url, str) and 0 < len(url) <= _LONGEST_URL
    ][: search.limit]


def _ddgs(search: Search) -> Iterable[Iterable[Json]]:
    methods.require("web", "ddgs")
    from ddgs import DDGS
    from ddgs.exceptions import DDGSException, TimeoutException

    engines = DDGS(timeout=10)
    ask = partial(
        engines.news if search.news else engines.text,
        region=search.source.region,
        safesearch=_SAFETY[search.source.safe_search][0],
    )
    try:
        found = ask(search.query, timelimit=search.within and search.within[0], max_results=search.limit)
    except DDGSException as error:
        # ddgs fails alike when nothing matches and when every engine turns it away. A search that must match tells.
        with suppress(DDGSException):
            control = [] if isinstance(error, TimeoutException) else ask(_ALWAYS_FOUND, max_results=5)
            if any(not _ENCYCLOPEDIA.match(it.get("href", "")) for it in control):
                return []
        if str(error) == "No results found.":
            raise ToolError("the search engines turned the search away; try again later") from None
        raise Unreachable(f"no search engine answered: {str(error)[:_LONGEST_TEXT]}") from None
    return [[it.get("href") or it.get("url"), *map(it.get, ("title", "body", "source", "date"))] for it in found]


async def _searxng(search: Search, supplies: Supplies, context: CallContext) -> Iterable[Iterable[Json]]:
    assert search.source.searxng
    address = search.source.searxng.rstrip("/")

    def same_server(url: str) -> bool:
        """A query such as `!!g cats` is answered with a redirect to another site."""
        if URL(url).origin() != URL(address).origin():
            raise ToolError(f"SearXNG redirected the search to {host_of(url)}, which is not followed")
        return True

    query = {
        "q": search.query,
        "format": "json",
        "categories": "news" if search.news else "general",
        "language": search.source.region.partition("-")[2],
        "safesearch": _SAFETY[search.source.safe_search][1],
        "time_range": search.within,
    }
    request = Request.build("GET", f"{address}/search", query, context.trace, None)
    try:
        response = await supplies.shared(http.client).send(request, same_server, check=False)
    except NoAnswer as error:
        raise Unreachable(error.message) from None
    match response:
        case {"status": HTTPStatus.OK, "body": {"results": [], "unresponsive_engines": [_, *_] as engines}}:
            raise ToolError(f"nothing was found, and some engines did not answer: {str(engines)[:_LONGEST_TEXT]}")
        case {"status": HTTPStatus.OK, "body": {"results": list(results)}}:
            names = ("url", "title", "content", "source", "publishedDate")
            return [map(it.get, names) for it in results if isinstance(it, dict)]
        case {"status": HTTPStatus.FORBIDDEN}:
            raise Failure(f"{address} refuses JSON; add `json` to `search.formats` in its settings", Fault.INVALID)
    failure = Unreachable if response["status"] >= HTTPStatus.INTERNAL_SERVER_ERROR else ToolError
    raise failure(f"{request} answered {response['status']}, with no search results")
