"""Against npm's @modelcontextprotocol/server-everything and server-filesystem."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import pytest

from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.toolsets import apply, call, declare, events

DOCUMENT = "demo://resource/static/document/architecture.md"
LOOPBACK = """
    // The server has no option for this, and would listen on every address.
    const server = require("net").Server.prototype, listen = server.listen;
    server.listen = function (port, done) { return listen.call(this, port, "127.0.0.1", done); };
"""


def program(name):
    return shutil.which(name) or pytest.skip(f"{name} is not on the path")


async def use_everything(platform):
    await apply(platform)
    assert (await call(platform, "m.echo", message="hello")).output == "Echo: hello"
    assert "5" in (await call(platform, "m.get_sum", a=2, b=3)).output
    assert "temperature" in (await call(platform, "m.get_structured_content", location="Chicago")).output
    picture = (await call(platform, "m.get_tiny_image")).output
    assert "[image/png: artifact:get_tiny_image-" in picture
    assert len(picture) < 300

    async def heard():
        await call(platform, "m.toggle_subscriber_updates")
        return [it for it in await events(platform, "event.emitted") if it.payload["params"] == {"uri": DOCUMENT}]

    await eventually(heard)


async def test_everything_over_stdio(project):
    notifications = {"channel": "demo", "resources": [DOCUMENT]}
    declare(project, mcp={"command": program("mcp-server-everything"), "notifications": notifications})
    async with hosted(project) as (platform, _):
        await use_everything(platform)


@contextmanager
def everything_on(project, port):
    command = ["node", "--require", project.write("loopback.cjs", LOOPBACK), program("mcp-server-everything")]
    command, env = [*command, "streamableHttp"], {"PATH": os.environ["PATH"], "PORT": str(port)}
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("listening" in line for line in process.stderr)
            yield
        finally:
            process.kill()


async def test_everything_over_http_and_after_its_restart(project):
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    notifications = {"channel": "demo", "resources": [DOCUMENT]}
    declare(project, mcp={"url": f"http://127.0.0.1:{port}/mcp", "notifications": notifications})
    async with hosted(project) as (platform, _):
        with everything_on(project, port):
            await use_everything(platform)
        with everything_on(project, port):
            assert (await call(platform, "m.echo", message="again")).output == "Echo: again"


async def test_filesystem(project):
    project.write("shared/note.txt", "kept")
    declare(project, mcp={"command": program("mcp-server-filesystem"), "args": ["shared"], "trust_hints": True})
    async with project.applied() as platform:
        catalog, shared = (await platform.core.current()).catalog, project.root / "shared"
        assert [catalog[f"m.{it}"].effect for it in ("read_text_file", "edit_file")] == ["read", "write"]
        assert (await call(platform, "m.read_text_file", path=str(shared / "note.txt"))).output == {"content": "kept"}
        await call(platform, "m.write_file", path=str(shared / "new.txt"), content="made")
        assert (shared / "new.txt").read_text() == "made"
        assert "ENOENT" in (await call(platform, "m.read_text_file", path=str(shared / "none.txt"))).error
