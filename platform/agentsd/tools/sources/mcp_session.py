"""One connection to an MCP server. The SDK's client must be entered and left by one task, so it has its own."""

import asyncio
import contextvars
import logging
import time
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import httpx2
import mcp_types as types
from mcp.client import Client, MCPMessage, NotificationFilter
from mcp.client.subscriptions import SubscriptionLost
from mcp_types.version import MODERN_PROTOCOL_VERSIONS

from agentsd.contracts.durations import format_duration
from agentsd.contracts.errors import Failure, reason_of
from agentsd.contracts.values import JsonObject
from agentsd.manifests.sources.mcp import McpSource
from agentsd.runtime.naming import offered_names
from agentsd.tools.sources import mcp_http
from agentsd.tools.sources.mcp_child import Child
from agentsd.tools.sources.pins import MAX_TOOLS

_LISTING_LIFE = 60.0
"""Not every server says when its tools change."""

_SHOWN_OF_STDERR = 1000
_GOODBYE = 10.0


class Session:
    def __init__(
        self,
        source: McpSource,
        secrets: Mapping[str, str],
        root: Path,
        mask: Callable[[str], str],
        on_notification: Callable[[JsonObject], None],
    ) -> None:
        self.secrets = secrets
        self.idle = asyncio.Event()
        self.idle.set()
        self.tools: dict[str, types.Tool] = {}
        """By the names that they have here."""
        self.lost: str | None = None
        self.deaf = asyncio.Event()
        """No more notifications will come, so it is replaced once it is idle."""
        self._calls = 0
        self._source = source
        self._mask = mask
        self._on_notification = on_notification
        self._listed_until = 0.0
        self._child: Child | None = None
        self._client: Client | None = None
        self._settled, self._ending = asyncio.Event(), asyncio.Event()
        self._time: asyncio.Timeout | None = None
        for name in ("client", "mcp.client"):  # they quote what a server sent, which may hold a secret
            logging.getLogger(name).setLevel(logging.CRITICAL)
        self._task = asyncio.create_task(self._run(root), context=contextvars.Context())

    @property
    def client(self) -> Client:
        assert self._client
        return self._client

    @property
    def is_ready(self) -> bool:
        return self._settled.is_set() and not self.lost

    @property
    def is_listed(self) -> bool:
        return time.monotonic() < self._listed_until

    async def started(self) -> None:
        """Wait until it is connected, or `lost`."""
        await self._settled.wait()

    def end(self, reason: str) -> None:
        self.lost = self.lost or reason
        self._ending.set()
        self.deaf.set()

    async def close(self) -> None:
        if self._time and not self._settled.is_set() and not self.lost and not self._time.expired():
            self._time.reschedule(0)
        self.end("its connection was closed")
        await asyncio.wait([self._task])

    def explain(self, error: BaseException | None = None) -> str:
        """What went wrong, with the last words of a child that is gone."""
        reason = self.lost or _describe(error)
        said = self._child.stderr.decode(errors="replace") if self._child and self.lost else ""
        last = self._mask(said).strip()[-_SHOWN_OF_STDERR:]
        return self._mask(reason) + (f"; its last output was: {last}" if last else "")

    async def call(self, tool: str, arguments: JsonObject, meta: Any) -> types.CallToolResult:
        self._calls += 1
        self.idle.clear()
        try:
            return await self.client.call_tool(tool, arguments, meta=meta)
        finally:
            self._calls -= 1
            if not self._calls:
                self.idle.set()

    async def list_tools(self) -> None:
        """A cursor that comes round again ends the list."""
        found: dict[str, types.Tool] = {}
        cursor, seen = None, set[str | None]()
        self._listed_until = time.monotonic() + _LISTING_LIFE
        try:
            while cursor not in seen and self.client.server_capabilities.tools is not None:
                seen.add(cursor)
                page = await self.client.list_tools(cursor=cursor)
                found |= {tool.name: tool for tool in page.tools}
                if max(len(found), len(seen)) > MAX_TOOLS:
                    raise Failure(f"it lists more than {MAX_TOOLS:,} tools or pages")
                cursor = page.next_cursor or None
        except BaseException:
            self._listed_until = 0.0
            raise
        self.tools = {name: found[theirs] for name, theirs in offered_names(found).items()}

    async def subscribe(self, resources: list[str]) -> None:
        """Keep a subscription up. The notifications themselves arrive through `_notice`."""
        if self.client.protocol_version in MODERN_PROTOCOL_VERSIONS:
            async with self.client.listen(
                tools_list_changed=True,
                prompts_list_changed=True,
                resources_list_changed=True,
                resource_subscriptions=resources,
            ) as subscription:
                async for _ in subscription:
                    pass
            return
        for uri in resources:
            request = types.SubscribeRequest(params=types.SubscribeRequestParams(uri=uri))
            await self.client.session.send_request(request, types.EmptyResult, self._source.startup_timeout)
        await self.deaf.wait()

    async def _run(self, root: Path) -> None:
        limit = self._source.startup_timeout
        try:
            async with asyncio.timeout(0 if self.lost else limit) as self._time, self._connect(root) as self._client:
                try:
                    await self.list_tools()
                except Exception as error:  # leaving stops a child, whose exit would pass for the cause
                    self.end(_describe(error))
                    raise
                self._time.reschedule(None)
                self._settled.set()
                await self._ending.wait()
                self._time.reschedule(asyncio.get_running_loop().time() + _GOODBYE)
        except Exception as error:
            timed_out = self._time and self._time.expired()
            self.end(f"it did not answer within {format_duration(limit)}" if timed_out else _describe(error))
        finally:
            self.end("its connection was closed")
            self._settled.set()

    def _connect(self, root: Path) -> Client:
        source = self._source
        if source.command:
            command, cwd = [source.command, *source.args], root / (source.cwd or ".")
            self._child = Child(command, {**source.env, **self.secrets}, cwd, self._child_lost)
            transport = self._child.transport()
        else:
            token = self.secrets.get(source.secret or "", "").strip()
            proof = {source.header: token} if source.header else {"authorization": f"Bearer {token}"} if token else {}
            transport = mcp_http.transport(source.url or "", source.headers | proof, self.deaf.set)
        return Client(
            transport,
            client_info=types.Implementation(name="agentsd", version=version("agentsd")),
            middleware=[NotificationFilter(self._notice)],
            validate_tool_results=False,
            cache=None,
        )

    def _child_lost(self, reason: str) -> None:
        if not (self._time and self._time.expired()):  # otherwise it was ended for being late
            self.end(reason)

    def _notice(self, message: MCPMessage[Any]) -> MCPMessage[Any]:
        if message.method == "notifications/tools/list_changed":
            self._listed_until = 0.0
        params = {key: value for key, value in message.params.items() if key != "_meta"}
        self._on_notification({"method": message.method, "params": params})
        return message


def _describe(error: BaseException | None) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, SubscriptionLost):
        return "the server hung up"
    if error and isinstance(error.__cause__, httpx2.RequestError):
        error = error.__cause__
    return reason_of(error)
