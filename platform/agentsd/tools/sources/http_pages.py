"""Gathers a list that a service gives page by page."""

import re
from collections.abc import Awaitable, Callable

from msgspec.structs import replace
from yarl import URL

from agentsd.contracts.errors import Failure
from agentsd.contracts.values import Json, JsonObject, as_text, digest, encode, type_name
from agentsd.manifests.sources.http_tool import Pages
from agentsd.templates import Renderer, compile_value
from agentsd.tools.builtin.http_request import Request
from agentsd.tools.sources.http_origin import RateLimited

MAX_OUTPUT = 1_000_000
MAX_PAGES = 100

_LINK = re.compile(r"<([^<>]*)>([^<]*)")
_RELATION = re.compile(r'\brel\s*=\s*(?:"([^"]*)"|([^\s;,]+))')
_NODES = compile_value("{{ page.nodes if 'nodes' in page else page.edges | map(attribute='node') }}")
_END_CURSOR = compile_value("{{ page.pageInfo.endCursor if page.pageInfo.hasNextPage }}")


class Lister:
    def __init__(self, pages: Pages, shape: Renderer) -> None:
        self._pages = pages
        self._shape = shape
        self._items = compile_value(pages.items)
        self._next = compile_value(pages.next)
        self._partial = compile_value(pages.partial)
        self._when = compile_value(pages.when or True)
        self._key = compile_value(pages.key) if pages.key else None

    async def gather(
        self, limit: int, make: Callable[[JsonObject], Request], fetch: Callable[[Request], Awaitable[JsonObject]]
    ) -> JsonObject:
        """Up to `limit` items. `truncated` is false only if the list is known to end with them."""
        pages = self._pages
        # One item more than is wanted tells whether there are more.
        size = pages.size if pages.when else min(pages.size, int(limit) + 1)
        paging: JsonObject = {pages.size_param: size} if pages.size_param else {}
        request = make(paging | ({str(pages.page_param): 1} if pages.by == "number" else {}))
        items: list[Json] = []
        room, partial = MAX_OUTPUT, False
        seen: set[str] = set()
        for number in range(1, MAX_PAGES + 1):
            try:
                answered = await fetch(request)
            except RateLimited:
                if items:
                    break
                raise
            found, following = self._read(answered, number)
            partial = partial or bool(self._partial(answered))
            if found and not _is_new(found, seen):
                break
            for item in found:
                scope = answered | {"item": item}
                if self._when(scope) and (not self._key or _is_new({"key": self._key(scope)}, seen)):
                    shaped = self._shape(scope) if len(items) < limit else None
                    if len(items) == limit or (room := room - len(encode(shaped))) < 0:
                        return {"items": items, "truncated": True}
                    items.append(shaped)
            if following in (None, ""):
                return {"items": items, "truncated": partial}
            if not _is_new({"next": following}, seen):
                break
            request = make(paging | {pages.page_param: following}) if pages.page_param else _at(request, following)
        return {"items": items, "truncated": True}

    def _read(self, answered: JsonObject, number: int) -> tuple[list[Json], Json]:
        """A page's items, and what leads to the next page."""
        page = self._items(answered)
        match self._pages.by:
            case "graphql":
                page, following = _NODES({"page": page}), _END_CURSOR({"page": page})
            case "number":
                following = number + 1 if page else None
            case "link" if not self._pages.next:
                following = _next_link(answered["headers"].get("link", ""))
            case _:
                following = self._next(answered)
        if not isinstance(page, list):
            raise Failure(f"`pages.items` must give a list, but {self._pages.items} gives {type_name(page)}")
        return page, following


def _is_new(value: Json, seen: set[str]) -> bool:
    """A service that ignores the cursor, or hands the same one back, would otherwise be asked without end."""
    known = len(seen)
    seen.add(digest(value))
    return len(seen) > known


def _next_link(header: str) -> str | None:
    for url, parameters in _LINK.findall(header):
        if (relation := _RELATION.search(parameters)) and "next" in (relation[1] or relation[2] or "").lower().split():
            return str(url)
    return None


def _at(request: Request, link: Json) -> Request:
    try:
        return replace(request, url=request.url.join(URL(as_text(link))), query=[])
    except ValueError:
        raise Failure("the link to the next page is not a URL") from None
