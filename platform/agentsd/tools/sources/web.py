"""The tools that search and read the web."""

import asyncio

from agentsd.compiler.revision import Resource
from agentsd.contracts.values import JsonObject
from agentsd.manifests.sources.web import WebSource
from agentsd.manifests.toolset import Toolset
from agentsd.supplies import Supplies
from agentsd.tools.sources import methods, web_pages, web_search
from agentsd.tools.sources.opened import Opened
from agentsd.tools.sources.web_search import Search
from agentsd.tools.tool import CallContext


async def open_source(toolset: Toolset, resource: Resource, supplies: Supplies) -> Opened:
    assert toolset.web
    opened = methods.opened(toolset, _Web(toolset.web, supplies))
    return opened._replace(independent=frozenset({f"{toolset.name}.fetch"}))


class _Web:
    def __init__(self, source: WebSource, supplies: Supplies) -> None:
        self._source = source
        self._supplies = supplies

    async def search(self, context: CallContext, query: str, limit: int, within: str | None = None) -> list[JsonObject]:
        found = await web_search.find(Search(self._source, query, limit, within, news=False), self._supplies, context)
        return [{"title": it.title, "url": it.url, "snippet": it.snippet} for it in found]

    async def news(self, context: CallContext, query: str, limit: int, within: str | None = None) -> object:
        return await web_search.find(Search(self._source, query, limit, within, news=True), self._supplies, context)

    async def fetch(self, context: CallContext, url: str, offset: int, limit: int) -> JsonObject:
        page = await web_pages.read(url, self._supplies, context)
        # Masked before it is cut, or half of a secret could stay.
        text = await asyncio.to_thread(self._supplies.secrets.mask, page.text)
        end = offset + limit
        rest = end if end < len(text) else None
        return {"url": page.url, "title": page.title, "text": text[offset:end], "length": len(text), "next": rest}
