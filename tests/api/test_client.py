import asyncio
import subprocess
import sys

import pytest

from agentsd import Client
from agentsd.api import connection
from agentsd.api.facades import LocalOnly
from agentsd.contracts.errors import AgentsdError, InvalidInput, NotFound
from agentsd.contracts.runs import Attachment
from tests.support.hosted import client_of, hosted


async def test_a_client_gives_what_the_platform_gives(desk, model, monkeypatch):
    model.say("Hello there")
    notes = desk.write("notes.txt", "Some notes")
    async with hosted(desk) as (platform, api), client_of(api, root=desk.root) as client:
        await client.apply(await client.plan())
        seen = []
        run = await client.run("a", "Hi", thread="a/b ..", user="ada", attachments=[notes], on_event=seen.append)
        assert (run.output, run.by, seen[-1].type) == ("Hello there", "root", "run.succeeded")
        assert (await client.runs.task(run.id)).attachments == (Attachment("notes.txt", "text/plain", "Some notes"),)
        await client.run("a", skill="send")
        keys = ("..", "a/../b", "50%2F", "é?#", " ")
        for key in keys:
            await client.memory.set("a", key, {"key": key})
        assert [(await platform.memory.get("a", key))["key"] for key in keys] == list(keys)
        await client.memory.delete("a", "..")

        for read in (
            lambda it: it.runs.list("a", limit=1),
            lambda it: it.runs.timeline(types=["run", "tool.held"]),
            lambda it: it.waits.list(),
            lambda it: it.threads.list("a"),
            lambda it: it.threads.get("a", "a/b ..", user="ada"),
            lambda it: it.memory.list("a"),
            lambda it: it.memory.get("a", "é?#"),
            lambda it: it.applied.agents(),
            lambda it: it.applied.skills(),
            lambda it: it.applied.status(),
            lambda it: it.logs.read(level="debug"),
            lambda it: it.reports.trace(run.id),
            lambda it: it.reports.stats("a", since=3600.0),
            lambda it: it.tools.list("a"),
            lambda it: it.tools.calls(limit=2),
            lambda it: it.reports.sql("SELECT count(*) FROM runs"),
            lambda it: it.revisions.history(1, before=2),
            lambda it: it.revisions.audit(since=0.0),
        ):
            assert await read(client) == await read(platform) != []
        assert (await client.revisions.show(2)).difference.changes[0].kind == "Model"

        monkeypatch.setattr(connection, "MAX_PAGE", 4)
        assert await client.runs.timeline(limit=11) == await platform.runs.timeline(limit=11)

        with pytest.raises(NotFound, match="did you mean 'echo'"):
            await client.applied.skill("ecko")
        with pytest.raises(InvalidInput, match="base64"):
            await client.runs.create("a", "Hi", attachments=[Attachment("a.png", "image/png", "not that")])
        for local in (lambda: client.core, lambda: client.transfer.push):
            with pytest.raises(LocalOnly, match=r"`(core|transfer\.push)` works on a project's own state"):
                local()
        with pytest.raises(AttributeError, match="did you mean 'list'"):
            client.runs.lsit()


async def test_an_artifact_comes_as_a_download_that_no_browser_runs(desk):
    async with hosted(desk) as (platform, api), client_of(api) as client:
        run, page = await platform.run("a", skill="echo", inputs={"v": 1}), b"<script>\xff</script>"
        facts = '{"artifact": "artifact:é.html", "name": "é.html", "media_type": "text/html", "bytes": 18}'
        platform.core.store.append((0.0, run.id, run.id, "a", "artifact.kept", None, facts, None))
        (platform.core.folder.artifacts / run.id).mkdir(parents=True)
        (platform.core.folder.artifacts / run.id / "é.html").write_bytes(page)
        assert await client.artifacts.get(run.id, "é.html") == await platform.artifacts.get(run.id, "é.html")
        answer = await api.get(f"/api/v1/runs/{run.id}/artifacts/é.html")
        assert (answer.content, answer.headers["content-disposition"].split(";")[0]) == (page, "attachment")


async def test_what_is_not_a_server_is_explained(tmp_path):
    async def greet(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 200 OK\r\n\r\n<html>")
        writer.close()

    async with await asyncio.start_server(greet, "127.0.0.1", 0) as stranger:
        url = f"http://127.0.0.1:{stranger.sockets[0].getsockname()[1]}"
        for address, token, complaint in ((url, "t", "right server"), (url, "", "PLATFORM_TOKEN"), ("x", "t", "https")):
            with pytest.raises(AgentsdError, match=complaint):
                async with Client.open(address, token=token, root=tmp_path) as client:
                    await client.runs.list()


def test_a_client_loads_no_database():
    code = """if True:
        import sys
        from agentsd import Client
        assert "agentsd.engines.embedded" not in sys.modules
        from agentsd.api.openapi import document
        document()
        assert not {"duckdb", "starlette", "litellm"} & sys.modules.keys()
    """
    subprocess.run([sys.executable, "-c", code], check=True)
