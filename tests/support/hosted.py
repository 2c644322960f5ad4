"""The real server in the test's own process, which starts much sooner than `platform serve`."""

import asyncio
from contextlib import asynccontextmanager

import httpx

from agentsd import Client
from agentsd.server.serve import listen, serve
from tests.support.sandbox import PATIENCE


@asynccontextmanager
async def hosted(project, manifests=None, port=0):
    """Yields the platform and a client that holds the token. Any `manifests` are applied first."""
    async with project.open(server=True) as platform:
        if manifests is not None:
            project.manifests(manifests)
            await platform.apply(await platform.plan())
        with listen("127.0.0.1", port) as listener:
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


def client_of(api, token=None, **options):
    """Opens a `Client` of the hosted server, with its own token unless another is given."""
    return Client.open(str(api.base_url), token=token or api.headers["authorization"].split()[1], **options)


def server_sent(stream):
    """The fields of each event in the text."""
    blocks = (block for block in stream.split("\n\n") if block and not block.startswith(":"))
    return [dict(line.split(": ", 1) for line in block.split("\n")) for block in blocks]
