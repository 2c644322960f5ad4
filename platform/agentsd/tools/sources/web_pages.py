"""Fetches a page past the grants, and makes it readable."""

import asyncio
import codecs
import logging
import warnings
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from msgspec.structs import replace

from agentsd.contracts.errors import ToolError
from agentsd.memory import documents
from agentsd.supplies import Supplies
from agentsd.tools import artifacts
from agentsd.tools.builtin.http import client
from agentsd.tools.builtin.http_request import Request
from agentsd.tools.sources import methods
from agentsd.tools.sources.workers import Workers
from agentsd.tools.tool import CallContext

_PATIENCE = 60.0
_MAX_HTML = 5 * 2**20
_MAX_TAGS = 100_000
_LONGEST_TITLE = 500
_HTML = ("text/html", "application/xhtml+xml")
_HEADERS = {
    "accept": "text/markdown, text/html;q=0.9, */*;q=0.5",
    "user-agent": "Mozilla/5.0 (compatible; agentsd)",
}


class Page(NamedTuple):
    url: str
    title: str
    text: str


async def read(url: str, supplies: Supplies, context: CallContext) -> Page:
    request = Request.build("GET", url, {}, {**context.trace, **_HEADERS}, None)
    try:
        # One slow site must not count against the Toolset, which serves every other.
        async with asyncio.timeout(_PATIENCE):
            last, response = await supplies.shared(client).fetch(replace(request, raw=True), context.check_url)
    except TimeoutError:
        raise ToolError(f"{request} did not finish in {_PATIENCE:g}s") from None
    if response["status"] >= HTTPStatus.MULTIPLE_CHOICES:
        raise ToolError(f"{last} answered {response['status']}")

    url, content, kind = str(last.url), response["body"], response["media_type"]
    if kind == "application/octet-stream":
        kind = artifacts.media_type(last.url.name)
    for suffix in documents.CONVERTED:
        if kind == artifacts.media_type(f"file{suffix}"):
            name = f"{last.url.name.removesuffix(suffix) or 'page'}{suffix}"
            return Page(url, name[:_LONGEST_TITLE], await documents.to_markdown(name, content))
    if kind in _HTML:
        return await supplies.shared(Workers).run(_readable, url, content, response["charset"])
    if kind.startswith("text/") or kind.endswith(("json", "xml", "yaml", "javascript")):
        return Page(url, "", _decoded(content, response["charset"]) or content.decode("utf-8-sig", "replace"))
    raise ToolError(f"{last} answered with {kind}, which is not text or a document")


def _decoded(content: bytes, charset: str | None) -> str | None:
    """Python takes quadratic time over punycode, which no page is in."""
    with suppress(LookupError, ValueError):
        if charset and codecs.lookup(charset).name not in ("punycode", "idna"):
            return content.decode(charset, "replace").removeprefix("\ufeff")
    return None


def _readable(url: str, content: bytes, charset: str | None) -> Page:
    methods.require("web", "trafilatura")
    # Its downloader, which is not used, looks for SOCKS on import. It also logs each page that it makes little of.
    warnings.filterwarnings("ignore", "SOCKS support in urllib3")
    logging.getLogger("trafilatura").setLevel(logging.CRITICAL)
    import trafilatura
    from trafilatura.utils import decode_file

    html = _decoded(content, charset) or decode_file(content[: _MAX_HTML + 1], _MAX_HTML)
    if len(content) > _MAX_HTML or html.count("<") > _MAX_TAGS:
        raise ToolError(f"the page is too large to read: over {_MAX_HTML >> 20} MiB, or {_MAX_TAGS:,} tags")
    tree = trafilatura.load_html(html)
    if tree is None:
        return Page(url, "", html)
    title = " ".join((tree.findtext(".//title") or "").split())[:_LONGEST_TITLE]
    # Each cell that a span covers is written out, so a small page could make a vast table.
    for span in tree.xpath("//@colspan[not(. >= 1 and . <= 12)] | //@rowspan[not(. >= 1 and . <= 12)]"):
        del span.getparent().attrib[span.attrname]
    tree.make_links_absolute(url, handle_failures="ignore")
    text = trafilatura.extract(tree, url=url, output_format="markdown", include_links=True, favor_recall=True)
    return Page(url, title, text or trafilatura.html2txt(tree))
