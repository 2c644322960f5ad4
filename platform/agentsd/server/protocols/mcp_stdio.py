"""MCP over standard input and output, for the project here or as a relay to a server's `/mcp`."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import Any, TextIO

import anyio
import httpx2
import mcp_types as types
from mcp import Client
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

from agentsd.contracts.errors import AgentsdError
from agentsd.contracts.waiting import race
from agentsd.server.protocols.mcp_server import Context, Tools, ToolServer
from agentsd.server.protocols.mcp_tools import AgentTools
from agentsd.service.platform import Platform
from agentsd.tools.sources.mcp_http import transport

_LISTEN_AGAIN = 2.0


async def serve_here(platform: Platform, output: TextIO) -> None:
    await platform.core.applied()
    await _serve(AgentTools(platform), output)


async def relay(url: str, token: str, output: TextIO) -> None:
    refused = False
    try:
        async with Client(transport(f"{url}/mcp", {"authorization": f"Bearer {token}"}, lambda: None)) as client:
            tools = _Relayed(client, url)
            await race(_serve(tools, output), tools.listen())
    except* (httpx2.RequestError, MCPError):
        refused = True  # before Python 3.11.4, what is raised here gets wrapped in a group
    if refused:
        raise AgentsdError(f"{url}/mcp turned the connection away; it needs a token with the scope `run`")


async def _serve(tools: Tools, output: TextIO) -> None:
    server = ToolServer(tools)
    stdin: Any = _lines()
    async with stdio_server(stdin, anyio.wrap_file(output)) as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


async def _lines() -> AsyncIterator[str]:
    """The SDK's own reader cannot be cancelled, so SIGTERM would wait for the next line."""
    loop, lines = asyncio.get_running_loop(), asyncio.Queue[str | None]()

    def read() -> None:
        with (
            suppress(RuntimeError),
            open(sys.stdin.fileno(), encoding="utf-8", errors="replace", closefd=False) as file,
        ):
            for line in file:
                loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, None)

    Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line


class _Relayed:
    def __init__(self, client: Client, url: str) -> None:
        self._client = client
        self._url = url
        self.on_change: list[Callable[[], None]] = []

    async def list_tools(self, context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        with self._reaching():
            return types.ListToolsResult(tools=(await self._client.list_tools()).tools)

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        with self._reaching():
            report = context.session.report_progress
            return await self._client.call_tool(params.name, params.arguments, progress_callback=report)

    async def listen(self) -> None:
        """An apply may have been missed while the server was away, so each new subscription counts as a change."""
        missed = False
        while True:
            with suppress(Exception):
                async with self._client.listen(tools_list_changed=True) as changes:
                    if missed:
                        self._changed()
                    async for _ in changes:
                        self._changed()
            missed = True
            await asyncio.sleep(_LISTEN_AGAIN)

    def _changed(self) -> None:
        for callback in self.on_change:
            callback()

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.RequestError as error:
            raise MCPError(types.INTERNAL_ERROR, f"the request to {self._url} failed: {error}") from None
