"""`platform connect`, in a process of its own."""

import pytest

from agentsd import AgentsdError
from tests.support.harnesses import connected, pin
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox, eventually
from tests.support.toolsets import apply, call, declare, events, start

SHARED = "SEEN = []\nWORD = {!r}\n"
FIRST = """
    import shared
    from agentsd import tool

    @tool(effect="read")
    def word() -> str:
        shared.SEEN.append(1)
        return shared.WORD
"""
SECOND = """
    from first import word
    from shared import SEEN
    from agentsd import tool

    @tool(effect="read")
    def count() -> int:
        return len(SEEN)
"""
HANG = """\ufeff
import os, pathlib, time
from agentsd import tool

@tool
def hang() -> None:
    pathlib.Path(os.environ["MARK"]).touch()
    time.sleep(600)
"""


@pytest.fixture
def laptop(tmp_path):
    sandbox = Sandbox(tmp_path / "laptop")
    yield sandbox
    sandbox.close()


async def test_it_finds_tools_reloads_them_and_a_kill_leaves_a_write_in_doubt(project, laptop):
    declare(project, "r", remote={"grace": 0.1})
    laptop.write("tools/shared.py", SHARED.format("one"))
    laptop.write("tools/first.py", FIRST)
    laptop.write("tools/second.py", SECOND)
    laptop.write("tools/_draft.py", "not Python")
    laptop.write("hang.tool.py", HANG.replace("\n", "\r\n"))
    log, mark = laptop.root / "log", laptop.root / "mark"
    async with hosted(project) as (platform, api):
        await apply(platform)
        env = {"PLATFORM_TOKEN": (await platform.tokens.create("laptop", ["connect:r"])).secret, "MARK": str(mark)}
        laptop.write("platform.yaml", f"environments: {{prod: {{server: '{api.base_url}'}}}}")
        with log.open("w") as file:
            process = laptop.spawn("--env", "prod", "connect", "r", env=env, stderr=file)
        await eventually(lambda: "Offering 3 tools: count, hang, word." in log.read_text() or process.poll())
        await pin(platform)
        assert [(await call(platform, it)).output for it in ("r.word", "r.count")] == ["one", 1]

        laptop.write("tools/shared.py", "WORD = (")
        await eventually(lambda: "the last good tools stay: tools/shared.py:1" in log.read_text())
        assert (await call(platform, "r.word")).output == "one"
        laptop.write("tools/shared.py", SHARED.format("two"))
        await eventually(lambda: log.read_text().count("Offering") == 2)
        assert (await call(platform, "r.word")).output == "two"

        run = await start(platform, "r.hang")
        await eventually(mark.exists)
        process.kill()
        assert "went offline during the call" in (await platform.runs.finish(run.id)).waits[0].reason
    assert "Traceback" not in log.read_text()
    assert not (laptop.root / ".platform").exists()


async def test_a_token_serves_only_its_toolset_and_revoking_it_ends_the_command(project, laptop):
    declare(project, "r", remote={})
    laptop.write("hang.tool.py", HANG)
    async with hosted(project) as (platform, api):
        await apply(platform)
        other = (await platform.tokens.create("other", ["connect:q", "read", "run"])).secret
        with pytest.raises(AgentsdError, match="lacks the scope `connect:r`"):
            async with connected(platform, api.base_url, token=other, folder=laptop.root):
                pass
        laptop.write(".env", f"PLATFORM_TOKEN={(await platform.tokens.create('laptop', ['connect:r'])).secret}")
        process = laptop.spawn("--server", api.base_url, "connect", "r")
        await eventually(lambda: events(platform, "toolset.registered"))
        await platform.tokens.revoke("laptop")
        await eventually(process.poll)
    assert process.returncode == 1
    assert "was revoked" in process.stderr.read()


def test_it_needs_a_server(laptop):
    assert "--server URL" in laptop.cli("connect", "r", code=1).stderr
