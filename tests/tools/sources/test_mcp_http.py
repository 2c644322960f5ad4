"""Against the SDK's own server, which speaks the newest version of the protocol."""

import asyncio
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from starlette.responses import Response

from agentsd.manifests.diagnostics import ProjectError
from agentsd.server.serve import listen
from tests.reconciler.plans import widened
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.toolsets import apply, call, declare, events

KEY = "key-of-the-http-server"


class Site:
    def __init__(self):
        self.requests, self.orders, self.instead = [], [], None
        server = MCPServer("shop")

        @server.tool()
        async def order(item: str, context: Context) -> int:
            self.orders.append(item)
            await context.notify_resource_updated("shop://orders")
            return len(self.orders)

        self.app = server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        if scope["type"] == "http":
            self.requests.append(dict(scope["headers"]))
        await ((scope["type"] == "http" and self.instead) or self.app)(scope, receive, send)


@asynccontextmanager
async def site():
    app = Site()
    server = uvicorn.Server(
        uvicorn.Config(app, log_config=None, interface="asgi3", timeout_graceful_shutdown=1, timeout_keep_alive=600)
    )
    with listen("127.0.0.1", 0) as listener:
        app.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield app
        finally:
            server.should_exit = True
            await serving


async def test_the_secret_goes_only_to_its_origin_and_each_status_has_its_outcome(project):
    project.write(".env", f"KEY={KEY}")
    async with project.open() as platform:
        async with site() as shop, site() as other:
            declare(project, mcp={"url": shop.url, "secret": "KEY", "headers": {"X-Team": "blue"}})
            reasons = [it.reason for it in (await platform.plan()).permissions if it.subject == "Toolset m"]
            assert reasons == [f"its calls go to {shop.url}", f"KEY is sent to {shop.url}"]
            await apply(platform)
            assert (await call(platform, "m.order", item="tea")).output == {"result": 1}
            assert {(it[b"authorization"], it[b"x-team"]) for it in shop.requests} == {
                (b"Bearer " + KEY.encode(), b"blue")
            }

            shop.instead = Response(status_code=401)
            assert "nothing was done: it answered with status 401" in (await call(platform, "m.order", item="x")).error
            shop.instead = Response(status_code=502)
            assert "status 502" in (await call(platform, "m.order", item="x")).waits[0].reason
            shop.instead = Response(b" " * (17 << 20), media_type="application/json")
            assert "16 MiB" in (await call(platform, "m.order", item="x")).waits[0].reason
            shop.instead = Response(status_code=307, headers={"location": other.url})
            with pytest.raises(
                ProjectError, match=rf"agents.d/.*yaml:\d+:\d+: .*at {shop.url} cannot be reached.*not followed"
            ):
                await platform.revisions.lock()
            assert (shop.orders, other.requests) == (["tea"], [])

            declare(project, mcp={"url": other.url, "secret": "KEY", "header": "X-Key"})
            assert widened(await platform.plan())[None, "Toolset m"] == f"KEY is sent to {other.url}"
            await apply(platform)
            assert (await call(platform, "m.order", item="tea")).status == "succeeded"
            assert {(it[b"x-key"], it.get(b"authorization")) for it in other.requests} == {(KEY.encode(), None)}
        gone = await call(platform, "m.order", item="tea")
        assert gone.status == "failed"
        assert "nothing was done" in gone.error


async def test_notifications_come_by_a_subscription(project):
    async with site() as shop, hosted(project) as (platform, _):
        declare(project, mcp={"url": shop.url, "notifications": {"channel": "orders", "resources": "shop://orders"}})
        await apply(platform)

        async def heard():
            await call(platform, "m.order", item="tea")
            return await events(platform, "event.emitted")

        assert (await eventually(heard))[0].payload["params"] == {"uri": "shop://orders"}
