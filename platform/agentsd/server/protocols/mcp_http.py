"""MCP over streamable HTTP."""

import asyncio
from contextvars import Context

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecuritySettings
from starlette.types import ASGIApp, Receive, Scope, Send

from agentsd.api.operation import MAX_BODY_BYTES
from agentsd.contracts.waiting import end_tasks
from agentsd.server.protocols.mcp_server import ToolServer
from agentsd.server.protocols.mcp_tools import AgentTools
from agentsd.service.platform import Platform
from agentsd.service.who import whoami

_LOCAL_ORIGINS = tuple(
    f"{scheme}://{host}{port}"
    for scheme in ("http", "https")
    for host in ("localhost", "127.0.0.1", "[::1]")
    for port in ("", ":*")
)


async def open_app(platform: Platform) -> ASGIApp:
    sessions = platform.core.shared(_Sessions)
    manager = await sessions.open(platform)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        # With this, the SDK lets only the token that opened a session use it.
        scope["user"] = AuthenticatedUser(AccessToken(token="", client_id=whoami(), scopes=[]))
        await manager.handle_request(scope, receive, send)

    return app


class _Sessions:
    """Keeps the SDK's sessions until the platform closes."""

    def __init__(self, supplies: object) -> None:
        self._keepers: list[asyncio.Task[None]] = []

    async def open(self, platform: Platform) -> StreamableHTTPSessionManager:
        # Any Host will do, since a proxy may give the server any name. A page that rebinds one still sends its Origin.
        security = TransportSecuritySettings(validate_host=False, allowed_origins=[*_LOCAL_ORIGINS])
        manager = StreamableHTTPSessionManager(
            ToolServer(AgentTools(platform)), security_settings=security, max_request_body_size=MAX_BODY_BYTES
        )
        ready = asyncio.Event()

        async def keep() -> None:
            async with manager.run():
                ready.set()
                await asyncio.Future()

        self._keepers.append(asyncio.create_task(keep(), context=Context()))
        await ready.wait()
        return manager

    async def aclose(self) -> None:
        await end_tasks(self._keepers)
