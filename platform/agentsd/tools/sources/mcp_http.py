"""Reaches an MCP server over streamable HTTP. The SDK follows redirects only within the origin."""

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from agentsd.tools.sources.bounded import Bounded
from agentsd.tools.sources.pins import MAX_MESSAGE_BYTES

_TIMEOUT = httpx2.Timeout(None, connect=20)
_TURNED_AWAY = (401, 403, 429)


class Status(httpx2.RequestError):
    """The SDK hides a status behind a JSON-RPC error, but the status tells whether the request was carried out."""

    def __init__(self, code: int) -> None:
        super().__init__(f"it answered with status {code}")
        self.code = code


@asynccontextmanager
async def transport(url: str, headers: Mapping[str, str], on_deaf: Callable[[], None]) -> AsyncIterator[Any]:
    """`on_deaf` is called when the stream that brings notifications breaks, and cannot be opened again."""
    async with (
        httpx2.AsyncClient(
            headers={**headers, "accept-encoding": "identity"},
            timeout=_TIMEOUT,
            transport=_Wire(on_deaf),
            trust_env=False,
        ) as client,
        streamable_http_client(
            url, http_client=client, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
        ) as streams,
    ):
        yield streams


class _Wire(httpx2.AsyncHTTPTransport):
    def __init__(self, on_deaf: Callable[[], None]) -> None:
        super().__init__(limits=httpx2.Limits(max_connections=None, keepalive_expiry=2))
        self._on_deaf = on_deaf
        self._has_listened = False

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        response = None
        try:
            response = await super().handle_async_request(request)
        finally:
            if request.method == "GET":
                if response and response.is_success:
                    self._has_listened = True
                elif self._has_listened and not (response and response.is_redirect):
                    self._on_deaf()
        if request.method == "POST" and _is_final(request, response.status_code):
            await response.aclose()
            raise Status(response.status_code)
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            response.stream = Bounded(response.stream)
        return response


def _is_final(request: httpx2.Request, status: int) -> bool:
    """Other errors are the SDK's to read: they are how it learns which version of the protocol a server speaks."""
    if status >= 500:
        return request.headers.get("mcp-method") != "server/discover"
    return status in _TURNED_AWAY or (status >= 400 and "mcp-session-id" in request.headers)
