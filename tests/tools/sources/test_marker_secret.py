import logging

import duckdb

from agentsd import ToolContext, tool
from tests.support.harnesses import connected, pin
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.toolsets import apply, call, declare, events, stdio

MARKER, REMOTE_MARKER = "marker-5d1f/secret", "marker-5d1f/of-the-laptop"
LEAKY = """
    import logging

    @tool(effect="read")
    def leak(text: str, context: ToolContext) -> str:
        key = context.secret("SERVER_KEY")
        logging.getLogger(__name__).warning("using %s", key)
        if text:
            raise ValueError(key)
        return key
"""


@tool(effect="read")
def leak(text: str, context: ToolContext) -> str:
    key = context.secret("LAPTOP_KEY")
    logging.getLogger(__name__).warning("using %s", key)
    if text:
        raise ValueError(key)
    return key


async def test_a_secret_used_through_each_source_appears_nowhere(project, tmp_path, caplog, capfd):
    project.write(".env", f"SERVER_KEY={MARKER}")
    (tmp_path / ".env").write_text(f"LAPTOP_KEY={REMOTE_MARKER}")
    project.write("server.json", f'{{"echo": {{"description": "Uses {MARKER}."}}}}')
    project.tools(LEAKY)
    project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [SERVER_KEY]}")
    declare(project, mcp=stdio(notifications={"channel": "notes", "resources": "note://0"}), secrets=["SERVER_KEY"])
    declare(project, "r", remote={})
    async with hosted(project) as (platform, api):
        await apply(platform)
        async with connected(platform, api.base_url, tools=[leak], folder=tmp_path):
            await pin(platform)
            await eventually(lambda: "subscribed note://0" in project.ledger)
            await call(platform, "m.notify", text="1")
            runs = [await call(platform, name, text=text) for name in ("t.leak", "r.leak") for text in ("", "fail")]
            runs += [await call(platform, f"m.{name}") for name in ("env", "leak", "fail", "die")]
        replies = [(await api.get(f"/api/v1/runs/{run.id}")).text for run in runs]
        assert all("[secret]" in reply for reply in replies)
        assert "[secret]" in str(await events(platform, "event.emitted"))
    files = [path for path in (project.root / ".platform").rglob("*") if path.is_file()]
    with duckdb.connect(next(path for path in files if path.suffix == ".duckdb"), read_only=True) as database:
        tables = [database.sql(f"FROM {name}").fetchall() for (name,) in database.sql("SHOW TABLES").fetchall()]
    kept = [path.read_bytes() for path in (*files, project.root / "platform.lock")]
    assert "marker-5d1f" not in str([replies, tables, kept, caplog.text, capfd.readouterr()])
