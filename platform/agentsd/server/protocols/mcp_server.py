"""An MCP server that has tools and tells when they change, on any transport and in either era of the protocol."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version
from typing import Any, Protocol, TypeAlias

import mcp_types as types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel.server import NotificationOptions, Server
from mcp.server.models import InitializationOptions
from mcp.server.subscriptions import ListenHandler, ServerEvent, SubscriptionBus, ToolsListChanged

Context: TypeAlias = ServerRequestContext[Any, Any]


class Tools(Protocol):
    @property
    def on_change(self) -> list[Callable[[], None]]: ...

    async def list_tools(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListToolsResult: ...

    async def call_tool(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult: ...


class ToolServer(Server[Any]):
    def __init__(self, tools: Tools) -> None:
        self._changes = _Changes(tools.on_change)
        super().__init__(
            "agentsd",
            version=version("agentsd"),
            on_list_tools=tools.list_tools,
            on_call_tool=tools.call_tool,
            on_subscriptions_listen=ListenHandler(self._changes),
            get_tool_input_schema=lambda _: None,  # or it would list the tools at each call, for headers we do not use
        )
        self.add_notification_handler("notifications/initialized", types.NotificationParams, self._keep_telling)

    def create_initialization_options(self, *_: Any, **__: Any) -> InitializationOptions:
        return super().create_initialization_options(NotificationOptions(tools_changed=True))

    async def _keep_telling(self, context: Context, params: types.NotificationParams) -> None:
        """A client with a session does not subscribe. This lasts as long as the session."""
        changed = asyncio.Event()
        unsubscribe = self._changes.subscribe(lambda _: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()


class _Changes(SubscriptionBus):
    def __init__(self, callbacks: list[Callable[[], None]]) -> None:
        self._callbacks = callbacks

    async def publish(self, event: ServerEvent) -> None:
        for callback in self._callbacks:
            callback()

    def subscribe(self, listener: Callable[[ServerEvent], None]) -> Callable[[], None]:
        def callback() -> None:
            listener(ToolsListChanged())

        self._callbacks.append(callback)
        return lambda: self._callbacks.remove(callback)
