import asyncio
import os
import signal
import subprocess
import sys
import time
from urllib.parse import quote

import duckdb
import pytest

from agentsd.contracts.errors import InvalidInput, StoreError
from agentsd.store.database import Database
from agentsd.store.folder import StateFolder
from agentsd.store.journal import Journal
from agentsd.store.requests import Command, Query
from agentsd.store.store import Store
from agentsd.store.timeline import Timeline
from tests.support.hosted import hosted
from tests.support.sandbox import wait_for

ECHO = """
    {kind: Agent, name: a, skills: [echo], grants: [{allow: t.*}]}
    ---
    kind: Skill
    name: echo
    inputs: {text: string}
    steps: {say: {tool: t.echo, with: {text: "{{ inputs.text }}"}}}
    output: "{{ steps.say }}"
    ---
    {kind: Trigger, name: hook, webhook: {verify: none}, agent: a, skill: echo, with: {text: "{{ event.body.t }}"}}
"""

OPEN_WRITE_AND_DIE = """
import os, sys
from pathlib import Path
from agentsd.store import migrations
from agentsd.store.database import Database
from agentsd.store.folder import StateFolder

migrations.MIGRATIONS += tuple(sys.argv[3:])
db = Database(StateFolder(Path(sys.argv[1])))
db.record("test.note", position=sys.argv[2])
os.kill(os.getpid(), 9)
"""
LATER = "ALTER TABLE runs ADD COLUMN later VARCHAR DEFAULT 'x'"


def write_and_die(state, position, *migrations):
    done = subprocess.run([sys.executable, "-c", OPEN_WRITE_AND_DIE, state, position, *migrations])
    assert done.returncode == -signal.SIGKILL


def test_a_kill_just_after_the_first_start_or_a_migration_loses_nothing(tmp_path):
    (tmp_path / "state.new").write_text("half of a first start")
    write_and_die(tmp_path, "first")
    write_and_die(tmp_path, "migrated", LATER)
    write_and_die(tmp_path, "after", LATER)
    with duckdb.connect(tmp_path / "state.duckdb") as db:
        assert db.sql("SELECT list(place ORDER BY seq) FROM events").fetchall() == [(["first", "migrated", "after"],)]


@pytest.mark.parametrize("log", ["whole", "cut short", "none"])
async def test_a_store_from_a_newer_version_is_refused_untouched_and_is_not_restored(project, tmp_path, log):
    state = tmp_path / "newer"
    state.mkdir()
    write_and_die(state, "newer", LATER)
    if log == "none":
        duckdb.connect(state / "state.duckdb").close()
    elif log == "cut short":
        os.truncate(wal := state / "state.duckdb.wal", wal.stat().st_size - 5)
    before = {path.name: path.read_bytes() for path in state.glob("state.*")}
    assert len(before) == 1 + (log != "none")
    store = Store(StateFolder(state))
    with pytest.raises(StoreError, match="upgrade agentsd"):
        await store.ask(Timeline(1))
    await store.close()
    async with project.open() as platform:
        with pytest.raises(InvalidInput, match=r"cannot be restored.*upgrade agentsd"):
            await platform.upkeep.restore(state / "state.duckdb")
    assert not (project.root / ".platform/state.duckdb").exists()
    assert {path.name: path.read_bytes() for path in state.glob("state.*")} == before


class Checkpoint(Query[None], frozen=True):
    fault: str = "none"

    def run(self, db):
        db.rows(f"SET debug_checkpoint_abort = '{self.fault}'")
        db.rows("CHECKPOINT")


class BreakNextCheckpoint(Command[None], frozen=True):
    def run(self, db):
        db.rows("SET debug_checkpoint_abort = 'before_header'; SET checkpoint_threshold = '1B'")


async def test_overwriting_memory_again_and_again_does_not_grow_the_file(project):
    sizes = []
    async with project.applied("{kind: Agent, name: a}") as platform:
        store = platform.core.store
        for _ in range(16):
            for key in list(range(1500)) * 2:
                value = f'"{os.urandom(100).hex()}"'
                store.append((time.time(), None, None, "a", "memory.set", None, f'{{"key":"k{key}"}}', value))
            await store.ask(Checkpoint())
            await platform.upkeep.gc("0s")
            await store.ask(Checkpoint())
            sizes.append(store.folder.database.stat().st_size)
        assert (await platform.reports.sql("SELECT count(*) FROM memory")).rows == [[1500]]
    assert max(sizes[8:]) <= 1.25 * max(sizes[:8]), sizes


@pytest.mark.parametrize("where", ["in a commit", "in a query"])
@pytest.mark.parametrize("streak", [0, 100], ids=["inbox", "events"])
async def test_a_fatal_error_loses_and_doubles_nothing(tmp_path, where, streak, caplog, monkeypatch):
    monkeypatch.setattr("agentsd.store.journal._STREAK", streak)
    store = Store(StateFolder(tmp_path), server=True)
    announced = []
    store.observe(lambda rows: announced.extend(row[6] for row in rows or ()))
    for number in range(4):
        if number == 2 and where == "in a commit":
            await store.ask(BreakNextCheckpoint())
        elif number == 2:
            with pytest.raises(StoreError):
                await store.ask(Checkpoint("before_header"))
        store.append((time.time(), None, None, None, "test.note", str(number), None, None))
        await store.committed()
    assert [row[6] for row in await store.ask(Timeline(10))] == announced == list("0123")
    assert "is being reopened" in caplog.text
    await store.close()


def test_on_a_full_disk_nothing_is_acknowledged_and_runs_go_on_afterwards(project):
    project.tools("""
        import resource, threading

        def make_room(limits):
            while not (HERE / "room").exists():
                time.sleep(0.01)
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

        @tool
        def echo(text: str) -> str:
            log(text)
            while text == "slow" and not (HERE / "go").exists():
                time.sleep(0.01)
            if text == "slow":
                limits = resource.getrlimit(resource.RLIMIT_FSIZE)
                size = (HERE / ".platform/state.duckdb.wal").stat().st_size
                resource.setrlimit(resource.RLIMIT_FSIZE, (size + 50, limits[1]))
                threading.Thread(target=make_room, args=(limits,), daemon=True).start()
            return text
    """)
    project.manifests(ECHO)
    project.cli("apply", "--yes")
    server = project.serve()
    slow = server.anonymous.post("/hooks/hook", json={"t": "slow"}).json()["run"]
    wait_for(lambda: project.ledger)

    (project.root / "go").touch()
    wait_for(lambda: server.anonymous.get("/readyz").status_code == 503, "/readyz to fail")
    assert server.anonymous.post("/hooks/hook", json={"t": "refused"}).status_code == 503
    assert server.api.post("/api/v1/runs", json={"agent": "a", "message": "refused"}).status_code == 503
    assert server.anonymous.get("/healthz").status_code == 200
    assert "no backup was written" in project.cli("backup", project.root / "backup", code=1).stderr
    assert not (project.root / "backup").exists()

    (project.root / "room").touch()
    wait_for(lambda: server.anonymous.get("/readyz").status_code == 200, "/readyz to pass")
    assert server.ended(slow)["output"] == "slow"
    assert server.ended(server.anonymous.post("/hooks/hook", json={"t": "next"}).json()["run"])["output"] == "next"
    project.cli("backup", project.root / "backup")
    server.kill()
    assert project.ledger == ["slow", "next"]
    db = Database(StateFolder(project.root / ".platform"))
    assert db.rows("SELECT count(*) FROM events WHERE type IN ('tool.finished', 'run.succeeded')") == [(4,)]
    db.close()


async def test_a_failed_commit_pauses_a_runs_own_requests_and_is_no_reason_to_refuse_a_repeat(project, monkeypatch):
    manifests = """
        {kind: Agent, name: a, skills: [count], grants: [{allow: memory.increment, limit: 1/day}]}
        ---
        {kind: Skill, name: count, steps: {add: {tool: memory.increment, with: {key: n}}}}
    """
    failing, insert = {"limit.used", "memory.set"}, Journal._execute

    def full_once(journal, statement, rows):
        if found := failing.intersection(row[5] for row in rows):
            failing.difference_update(found - {"request.answered"})
            raise duckdb.IOException("No space left on device")
        insert(journal, statement, rows)

    monkeypatch.setattr(Journal, "_execute", full_once)
    monkeypatch.setattr("agentsd.store.store._RETRY_PAUSE", 0.05)
    async with hosted(project, manifests) as (platform, api):
        run = await platform.run("a", skill="count")
        assert (run.error, run.output, failing) == (None, 1, set())

        async def send():
            return (await api.post("/api/v1/events/c", json=1, headers={"Idempotency-Key": "k"})).status_code

        failing.add("request.answered")
        assert [await send(), await send()] == [503, 503]
        failing.clear()
        await platform.core.store.committed()
        assert await send() == 200


def test_a_surrogate_and_a_nul_are_stored_as_a_delivery_and_as_a_result(project):
    project.tools("""
        @tool
        def echo(text: str) -> list:
            return [text, {"t": "a\\ud83d b\\u0000c"}]
    """)
    project.manifests(ECHO)
    project.cli("apply", "--yes")
    server, stored = project.serve(), "a\ufffd b\x00c"
    bodies = (b'{"t": "a\\ud83d b\\u0000c"}', b'{"t": "plain"}')
    headers = {"Content-Type": "application/json"}
    runs = [server.anonymous.post("/hooks/hook", content=body, headers=headers).json()["run"] for body in bodies]
    assert [server.ended(run)["output"] for run in runs] == [[stored, {"t": stored}], ["plain", {"t": stored}]]
    query = "SELECT payload ->> '$.body.t' AS t FROM events WHERE type = 'trigger.fired' ORDER BY seq"
    assert project.cli("sql", query, "--json").json == [{"t": stored}, {"t": "plain"}]


async def test_a_key_that_a_provider_echoes_is_in_no_log_event_reply_or_file(project, model):
    key = "sk-Zq7/Wx9+Lm3=Tv5"
    project.write(
        "agents.d/default-model.yaml",
        f"{{kind: Model, name: default, model: openai/scripted, base_url: '{model.url}', secret: THE_KEY}}",
    )
    async with project.applied("{kind: Agent, name: a}"):
        model.fail(401, f"wrong key {key} in /v1?key={quote(key, safe='')}")
    server = await asyncio.to_thread(project.serve, env={"THE_KEY": key})
    reply = server.api.post("/api/v1/runs", json={"agent": "a", "message": "Hi", "wait": True})
    assert "wrong key [secret] in /v1?key=[secret]" in reply.json()["error"]
    server.kill()
    files = [path.read_bytes().decode("latin-1") for path in project.root.rglob("*") if path.is_file()]
    async with project.open() as platform:
        shown = [await platform.reports.sql("FROM events"), await platform.logs.read(level="debug")]
    assert any("wrong key" in text for text in files)
    assert not [text for text in (reply.text, server.log, repr(shown), *files) if "Zq7" in text or "Tv5" in text]
