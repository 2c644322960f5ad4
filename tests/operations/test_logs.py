import asyncio
import json
import socket
import time
from contextlib import asynccontextmanager

import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.middleware import Middleware

from agentsd.contracts.errors import NotFound
from agentsd.contracts.values import encode
from agentsd.server.auth import RequireToken
from agentsd.server.http import HANDLED, handle_error
from agentsd.server.logs import log_routes
from tests.support.sandbox import eventually, wait_for

TOKEN = {"PLATFORM_TOKEN": "the-right-token"}


async def tool_logs(platform, level, text):
    data = encode({"level": level, "logger": "t", "tool": "t.note"})
    platform.core.store.append((time.time(), None, None, "boss", "log", None, data, encode(text)))
    await platform.core.store.acknowledged()


def printed(path):
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]]


async def test_lines_are_chosen_by_level_agent_and_run(platform, busy_run):
    other = await platform.run("boss", skill="gated")
    await tool_logs(platform, "CRITICAL", "on fire")
    warnings = (await platform.logs.read(level="warning")).lines
    assert [(line.level, line.agent, line.type) for line in warnings] == [
        ("warning", "boss", "tool.failed"),
        ("warning", "boss", "step.retrying"),
        ("warning", "helper", "tool.denied"),
        ("error", "boss", "log"),
    ]
    assert warnings[1].message == "step shaky gets attempt 2 in 0s, after: not yet"
    assert (await platform.logs.read(level="warning", limit=2)).lines == warnings[2:]
    assert {line.agent for line in (await platform.logs.read("helper", level="debug")).lines} == {"helper"}
    assert {line.agent for line in (await platform.logs.read(run=busy_run.id)).lines} == {"boss", "helper"}
    assert (await platform.logs.read(run=other.id)).lines[-1].message == "waiting for approval of t.send"
    with pytest.raises(NotFound):
        await platform.logs.read(run="nothing")


async def test_reading_on_from_a_page_misses_and_repeats_nothing(platform, busy_run):
    lines, after = [], 0
    while (page := await platform.logs.read(level="debug", limit=7, after=after)).lines:
        lines, after = lines + page.lines, page.through
    assert lines == (await platform.logs.read(level="debug", limit=1000)).lines


def test_following_misses_nothing_as_the_store_changes_hands(shop, tmp_path):
    with (tmp_path / "out").open("w") as out:
        shop.spawn("logs", "-f", "--json", stdout=out)
    shop.cli("apply", "--yes")
    wait_for(lambda: printed(tmp_path / "out"))
    server = shop.serve()
    runs = [server.api.post("/api/v1/runs", json={"agent": "boss", "skill": "quick", "wait": True}).json()]
    server.kill()
    runs.append(shop.cli("run", "boss", "--skill", "quick", "--json").json)
    whole = shop.cli("logs", "--json").json
    assert [line["run"] for line in whole if line["type"] == "run.succeeded"] == [run["id"] for run in runs]
    wait_for(lambda: len(printed(tmp_path / "out")) >= len(whole))
    assert printed(tmp_path / "out") == whole


@asynccontextmanager
async def serving(platform, port=0):
    app = Starlette(
        routes=log_routes(platform),
        middleware=[Middleware(RequireToken, token=TOKEN["PLATFORM_TOKEN"])],
        exception_handlers=dict.fromkeys(HANDLED, handle_error),
    )
    server = uvicorn.Server(
        uvicorn.Config(app, lifespan="off", ws="none", log_config=None, timeout_graceful_shutdown=0)
    )
    with socket.create_server(("127.0.0.1", port)) as listener:
        port, task = listener.getsockname()[1], asyncio.create_task(server.serve([listener]))
        try:
            yield port
        finally:
            server.should_exit = True
            await task


async def test_a_remote_log_needs_the_token(shop, platform):
    await tool_logs(platform, "info", "one\n2027-01-01 forged")
    async with serving(platform) as port:

        async def ask(*arguments, **options):
            return await asyncio.to_thread(
                shop.cli, "logs", "--server", f"http://127.0.0.1:{port}", *arguments, **options
            )

        assert (await ask("boss", env=TOKEN)).stdout.endswith("INFO    [boss] t.note: one\n    2027-01-01 forged\n")
        assert "did you mean 'boss'" in (await ask("bos", "-f", env=TOKEN, code=1)).stderr
        assert "refused the token" in (await ask(env={"PLATFORM_TOKEN": "wrong"}, code=1)).stderr
        assert "needs that server's API token" in (await ask(code=1)).stderr


async def test_following_a_remote_log_outlasts_its_server(shop, platform, tmp_path):
    await tool_logs(platform, "info", "one\u2028line")
    async with serving(platform) as port:
        with (tmp_path / "out").open("w") as out:
            shop.spawn(f"--server=http://127.0.0.1:{port}", "logs", "boss", "-f", "--json", env=TOKEN, stdout=out)
        await eventually(lambda: printed(tmp_path / "out"))
    await tool_logs(platform, "info", "meanwhile")
    async with serving(platform, port):
        await eventually(lambda: len(printed(tmp_path / "out")) > 1)
    assert [line["message"] for line in printed(tmp_path / "out")] == ["t.note: one\u2028line", "t.note: meanwhile"]


def test_another_command_refuses_a_server_and_leaves_local_state_alone(shop):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        refused = shop.cli("apply", "--yes", "--json", "--server", url, code=1)
    assert "`platform apply` cannot use --server" in refused.json["error"]
    assert not (shop.root / ".platform").exists()
