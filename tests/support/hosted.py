"""The real server in the test's own process, which starts much sooner than `platform serve`."""

import asyncio
from contextlib import asynccontextmanager

import httpx

from agentsd.server.serve import listen, serve
from tests.support.sandbox import PATIENCE


@asynccontextmanager
async def hosted(project, manifests=None):
    """Yields the platform and a client that holds the token. Any `manifests` are applied first."""
    async with project.open(server=True) as platform:
        if manifests is not None:
            project.manifests(manifests)
            await platform.apply(await platform.plan())
        with listen("127.0.0.1", 0) as listener:
            serving = asyncio.create_task(serve(platform, listener))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            headers = {"authorization": f"Bearer {platform.core.folder.token()}"}
            try:
                async with httpx.AsyncClient(base_url=url, headers=headers, timeout=PATIENCE, trust_env=False) as api:
                    await api.get("/healthz")
                    yield platform, api
            finally:
                serving.cancel()
                await serving
