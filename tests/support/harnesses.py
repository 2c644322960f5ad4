"""A harness in the test's own process, and a relay with which to break its connection."""

import asyncio
from contextlib import asynccontextmanager, suppress

from agentsd.harness import Harness
from tests.support.sandbox import eventually
from tests.support.toolsets import apply


@asynccontextmanager
async def connected(platform, url, toolset="r", **options):
    """Yields the list of its registrations, once it has one."""
    registrations = []
    options = {"token": platform.core.folder.token(), **options}
    harness = Harness(str(url), toolset, on_register=lambda *it: registrations.append(it), **options)
    running = asyncio.create_task(harness.run())
    try:
        await eventually(lambda: registrations or running.done())
        if running.done():
            running.result()
        yield registrations
    finally:
        running.cancel()
        await asyncio.wait([running])


async def pin(platform):
    await platform.revisions.lock()
    await apply(platform)


class Relay:
    def __init__(self, port):
        self._port = port
        self._writers = []
        self.is_open = True
        self.swallowed = None
        """While this is a list, what the server sends goes there and no further."""

    async def __aenter__(self):
        self._server = await asyncio.start_server(self._join, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        return self

    async def __aexit__(self, *_):
        self.cut()
        self._server.close()

    def cut(self):
        self.is_open, self.swallowed = False, None
        for writer in self._writers:
            writer.transport.abort()

    async def _join(self, reader, writer):
        if not self.is_open:
            return writer.transport.abort()
        their_reader, their_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers += writer, their_writer
        return await asyncio.gather(self._pass(reader, their_writer), self._pass(their_reader, writer, True))

    async def _pass(self, reader, writer, from_server=False):
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                (self.swallowed.append if from_server and self.swallowed is not None else writer.write)(data)
        writer.close()
