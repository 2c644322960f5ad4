"""Limits what a server may send to the SDKs of MCP and A2A, which both take an httpx2 client."""

from collections.abc import AsyncIterator
from typing import Any

import httpx2

from agentsd.tools.sources.pins import MAX_MESSAGE_BYTES


class Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for piece in self._stream:
            if (size := size + len(piece)) > MAX_MESSAGE_BYTES:
                raise httpx2.ReadError(f"it sent a message of more than {MAX_MESSAGE_BYTES >> 20} MiB")
            yield piece

    async def aclose(self) -> None:
        await self._stream.aclose()
