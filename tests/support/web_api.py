"""An HTTP API on loopback that gives the answers queued for it, and the tools of a project that points at one."""

import json
from collections import deque
from contextlib import asynccontextmanager
from dataclasses import dataclass
from types import SimpleNamespace

from aiohttp import web

from agentsd.tools.sources.http import open_source
from tests.tools.calling import Context, call

TOKEN = "marker/token+0f1e"


class WebApi:
    """`url` and `other` are two origins. `seen` holds the requests to both."""

    def __init__(self):
        self.seen = []
        self.answers = deque()

    def answer(self, body=None, status=200, **headers):
        """Text is sent as text, and other values as JSON. A status of None drops the connection."""
        self.answers.append((body, status, {name.replace("_", "-"): str(value) for name, value in headers.items()}))
        return self

    async def _handle(self, request):
        text = await request.text()
        self.seen.append(
            SimpleNamespace(
                line=f"{request.method} {request.raw_path.partition('?')[0]}",
                origin=str(request.url.origin()),
                query=list(request.query.items()),
                headers=request.headers,
                body=json.loads(text) if request.content_type.endswith("json") else text or None,
            )
        )
        body, status, headers = self.answers.popleft() if self.answers else ({}, 200, {})
        if status is None:
            request.transport.abort()
            return web.Response()
        if body is None or isinstance(body, str):
            return web.Response(text=body, status=status, headers=headers)
        return web.json_response(body, status=status, headers=headers)


@asynccontextmanager
async def web_api():
    api = WebApi()
    runner = web.ServerRunner(web.Server(api._handle))
    await runner.setup()
    for _ in range(2):
        await web.TCPSite(runner, "127.0.0.1", 0).start()
    api.url, api.other = (f"http://127.0.0.1:{address[1]}" for address in runner.addresses)
    try:
        yield api
    finally:
        await runner.cleanup()


@dataclass
class _Context(Context):
    revision: object = None
    secret: object = None


@asynccontextmanager
async def http_tools(project, manifest, secret=TOKEN):
    """A function that calls the tools of the project's one Toolset, with no engine around them."""
    project.manifests(manifest)
    async with project.open() as platform:
        revision = platform.project.compile().revision
        ((name, resource),) = revision.toolsets.resources.items()
        opened = await open_source(revision.toolsets[name], resource, platform.core)
        context = _Context(revision=revision, secret=lambda _: secret, trace={"traceparent": "00-trace"})

        def use(tool, /, **arguments):
            return call(opened.tools[f"{name}.{tool}"], context, **arguments)

        use.specs = {full.partition(".")[2]: tool.spec for full, tool in opened.tools.items()}
        yield use
