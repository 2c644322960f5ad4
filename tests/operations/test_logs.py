import asyncio
import json
import time

import pytest

from agentsd.contracts.errors import NotFound
from agentsd.contracts.values import encode
from tests.support.hosted import client_of, hosted
from tests.support.sandbox import eventually, wait_for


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


async def test_reading_back_from_a_page_misses_and_repeats_nothing(shop, platform, busy_run):
    for run in (None, busy_run.id):
        lines, before = [], None
        while older := (await platform.logs.read(run=run, level="debug", limit=7, before=before)).lines:
            lines, before = older + lines, older[0].seq
        assert lines == (await platform.logs.read(run=run, level="debug", limit=1000)).lines
    command = ("logs", "--run", run, "--level", "debug", "-n", 1, "--before", lines[-1].seq)
    assert f"add --before {lines[-2].seq}" in (await asyncio.to_thread(shop.cli, *command)).stderr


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


async def test_following_a_remote_log_outlasts_its_server(shop, platform, tmp_path):
    await tool_logs(platform, "info", "one\u2028line")
    async with hosted(shop) as (served, api):
        with (tmp_path / "out").open("w") as out:
            token = {"PLATFORM_TOKEN": served.core.folder.token()}
            shop.spawn(f"--server={api.base_url}", "logs", "boss", "-f", "--json", env=token, stdout=out)
        await eventually(lambda: printed(tmp_path / "out"))
        async with client_of(api) as client:
            with pytest.raises(NotFound, match="did you mean 'boss'"):
                await anext(client.logs.follow("bos"))
    await tool_logs(platform, "info", "meanwhile")
    async with hosted(shop, port=api.base_url.port):
        await eventually(lambda: len(printed(tmp_path / "out")) > 1)
    assert [line["message"] for line in printed(tmp_path / "out")] == ["t.note: one\u2028line", "t.note: meanwhile"]


async def test_a_line_cannot_pass_for_an_entry_of_its_own(shop, platform):
    await tool_logs(platform, "info", "one\n2027-01-01 forged")
    shown = await asyncio.to_thread(shop.cli, "logs", "boss")
    assert shown.stdout.endswith("INFO    [boss] t.note: one\n    2027-01-01 forged\n")
