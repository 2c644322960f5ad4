import hmac
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import duckdb
import pytest

from agentsd.contracts.errors import AgentsdError, Conflict, InvalidInput
from agentsd.store.timeline import LastSeq
from tests.support.sandbox import wait_for


def deliver(server, delivery):
    signature = "sha256=" + hmac.digest(b"a-long-secret", b"{}", "sha256").hex()
    headers = {"X-Hub-Signature-256": signature, "X-GitHub-Delivery": delivery, "Content-Type": "application/json"}
    return server.anonymous.post("/hooks/hook", content=b"{}", headers=headers).json()


def run(server, skill, wait=True):
    return server.api.post("/api/v1/runs", json={"agent": "boss", "skill": skill, "wait": wait}).json()


def test_a_backup_under_load_is_of_one_moment(shop, tmp_path):
    shop.cli("apply", "--yes")
    server, file, ended = shop.serve(), tmp_path / "it's.duckdb", []

    def load():
        while not file.exists():
            ended.append(run(server, "quick"))

    with ThreadPoolExecutor() as pool:
        loads = [pool.submit(load) for _ in range(3)]
        try:
            before = wait_for(lambda: len(ended) > 10 and list(ended))
            assert "Not in it: workspaces, .env" in shop.cli("backup", file).stdout
        finally:
            file.touch()
        assert [it.result() for it in loads] and {it["status"] for it in ended} == {"succeeded"}
    assert file.stat().st_mode & 0o777 == 0o600
    with duckdb.connect(file, read_only=True) as db:
        assert db.sql("SELECT count(*) = max(seq) FROM events").fetchall() == [(True,)]
        assert db.sql("SELECT id FROM runs EXCEPT SELECT run FROM events").fetchall() == []
        ended_runs = "SELECT run FROM events WHERE type = 'run.succeeded'"
        assert {it["id"] for it in before} <= {it for (it,) in db.sql(ended_runs).fetchall()}


async def test_a_backup_overwrites_only_when_forced(shop, platform, tmp_path):
    file = tmp_path / "backup"
    file.write_text("precious")
    with pytest.raises(Conflict, match="--force"):
        await platform.upkeep.backup(file)
    assert file.read_text() == "precious"
    assert (await platform.upkeep.backup(file, force=True)).bytes == file.stat().st_size > 1000
    for wrong in (tmp_path, tmp_path / "missing/backup", shop.root / ".platform/state.duckdb"):
        with pytest.raises(AgentsdError):
            await platform.upkeep.backup(wrong, force=True)


def test_a_restore_while_serving_repeats_no_write_and_no_delivery(shop, tmp_path):
    shop.cli("apply", "--yes")
    server, file = shop.serve(), tmp_path / "backup"
    gated = run(server, "gated")
    shop.cli("backup", file)
    server.api.post(f"/api/v1/runs/{gated['id']}/decisions", json={"decision": "approve"})
    later = server.ended(deliver(server, "d1")["run"])
    slow = run(server, "slow", wait=False)
    wait_for(lambda: "holding" in shop.ledger)
    assert slow["id"] in shop.cli("restore", file, "--yes", code=1).stderr
    (shop.root / "go").touch()
    server.ended(slow["id"])
    assert "add --yes" in shop.cli("restore", file, code=1).stderr

    restored = shop.cli("restore", file, "--yes", "--json").json
    assert restored["backup"]["unfinished"] == [gated["id"]]
    assert [(it["id"], it["status"]) for it in server.api.get("/api/v1/runs").json()] == [(gated["id"], "failed")]
    assert "add --retry" in shop.cli("resume", gated["id"], code=1).stderr
    assert run(server, "quick")["status"] == "succeeded"
    server.stop()
    assert deliver(shop.serve(), "d1")["status"] == "duplicate"
    assert shop.ledger == ["sent", "hello", "holding", "hello"]
    with duckdb.connect(restored["replaced"], read_only=True) as db:
        assert db.execute("SELECT status FROM runs WHERE id = ?", [later["id"]]).fetchall() == [("succeeded",)]


async def test_a_restore_brings_back_memory_and_the_revision_and_never_reuses_a_number(shop, platform, tmp_path):
    await platform.memory.set("boss", "k", "then")
    waiting = await platform.run("boss", skill="gated")
    await platform.upkeep.backup(tmp_path / "backup")
    await platform.memory.set("boss", "k", "now")
    shop.write("agents.d/more.yaml", "{kind: Agent, name: newcomer}")
    await platform.apply(await platform.plan())
    await platform.run("boss", skill="quick")
    last = await platform.core.store.ask(LastSeq())

    assert (await platform.upkeep.restore(tmp_path / "backup")).revision == 3
    assert "newcomer" not in (await platform.core.current()).revision.agents
    assert (await platform.reports.sql("SELECT value FROM memory")).rows == [["then"]]
    assert (await platform.runs.timeline(types=["run.failed"]))[0].seq > last
    assert (await platform.waits.resume(waiting.id, retry=True)).status == "waiting"
    assert (await platform.waits.decide(waiting.id, "approve")).status == "succeeded"


async def test_a_run_that_had_failed_may_have_been_resumed_since(platform, model, tmp_path):
    model.fail(400, "no")
    failed = await platform.run("helper", "Hi.")
    await platform.upkeep.backup(tmp_path / "backup")
    await platform.upkeep.restore(tmp_path / "backup")
    with pytest.raises(Conflict, match="add --retry"):
        await platform.waits.resume(failed.id)


@pytest.mark.parametrize("loss", ["damaged", "deleted"])
async def test_a_lost_store_is_restored(shop, tmp_path, loss):
    async with shop.applied() as platform:
        done = await platform.run("boss", skill="quick")
        await platform.upkeep.backup(tmp_path / "backup")
    (shop.root / ".platform/state.duckdb").write_text("garbage")
    if loss == "deleted":
        shutil.rmtree(shop.root / ".platform")
    async with shop.open() as platform:
        replaced = (await platform.upkeep.restore(tmp_path / "backup")).replaced
        assert [it.id for it in await platform.runs.list()] == [done.id]
    assert (replaced and Path(replaced).read_text()) == {"damaged": "garbage", "deleted": None}[loss]


async def test_a_file_that_is_no_sound_backup_changes_nothing(shop, platform, tmp_path):
    whole = Path((await platform.upkeep.backup(tmp_path / "backup")).file).read_bytes()
    with duckdb.connect(tmp_path / "other") as db:
        db.execute("CREATE TABLE t AS SELECT 1")
    with duckdb.connect(tmp_path / "backup") as db:
        db.execute("INSERT INTO migrations VALUES (999)")
    flipped = bytearray(whole)
    flipped[20_000::100_000] = bytes(byte ^ 1 for byte in flipped[20_000::100_000])
    others = [(tmp_path / name).read_bytes() for name in ("other", "backup")]
    for content in (b"", b"text", whole[: len(whole) // 2], flipped, *others):
        (tmp_path / "bad").write_bytes(content)
        with pytest.raises(InvalidInput, match="cannot be restored"):
            await platform.upkeep.restore(tmp_path / "bad")
    assert not list(shop.root.glob(".platform/replaced-*"))


def test_a_backup_of_another_state_is_refused_while_serving(shop, tmp_path):
    shop.cli("apply", "--yes")
    shop.cli("backup", tmp_path / "backup")
    shutil.rmtree(shop.root / ".platform")
    shop.cli("apply", "--yes")
    server = shop.serve()
    assert "stop the server" in shop.cli("restore", tmp_path / "backup", "--yes", code=1).stderr
    assert run(server, "quick")["status"] == "succeeded"
