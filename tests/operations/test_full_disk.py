"""An operator's way out of a full disk."""

import shutil
from types import SimpleNamespace

import duckdb
import pytest

from agentsd.contracts.errors import NotFound, StoreError, Unwritable
from agentsd.store.database import Database
from tests.support.full_disk import fill_disk
from tests.support.hosted import hosted
from tests.support.sandbox import eventually

MANIFESTS = "{kind: Agent, name: a, skills: [s]}\n---\n{kind: Skill, name: s, steps: {one: {value: 1}}}"


async def test_a_server_starts_all_can_be_read_and_what_is_refused_is_not_stored_later(project, monkeypatch, tmp_path):
    async with project.applied(MANIFESTS) as platform:
        run = await platform.run("a", skill="s")
        await platform.memory.set("a", "key", 1)
    with monkeypatch.context() as patch:
        fill_disk(patch)
        async with hosted(project) as (platform, api):
            await eventually(lambda: platform.core.store.failure)
            assert (await api.get("/readyz")).status_code == 503
            assert [it["id"] for it in (await api.get("/api/v1/runs")).json()] == [run.id]
            assert await platform.memory.get("a", "key") == 1
            with pytest.raises(NotFound):
                await platform.memory.get("a", "k")
            await platform.upkeep.backup(tmp_path / "backup")
            with pytest.raises(Unwritable, match="free some"):
                await platform.upkeep.gc(0.001)
            assert (await api.put("/api/v1/agents/a/memory/key", json=2)).status_code == 503
            assert (await api.post("/api/v1/agents/a/items", json={"text": "Refused"})).status_code == 503

            patch.undo()
            await eventually(lambda: not platform.core.store.failure)
            assert (await platform.memory.get("a", "key"), (await platform.items.list("a")).items) == (1, [])
            assert (await platform.upkeep.restore(tmp_path / "backup")).backup.runs == 1


async def test_gc_gives_up_a_servers_reserve_only_when_the_disk_is_nearly_full(project, monkeypatch):
    reserve, disk = project.root / ".platform/reserve", SimpleNamespace(free=1 << 30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: disk)
    async with hosted(project, MANIFESTS) as (platform, _):
        await eventually(lambda: reserve.exists() and reserve.stat().st_size)
        await platform.upkeep.gc()
        assert reserve.exists()
        disk.free = 0
        await platform.upkeep.gc()
        assert not reserve.exists()


async def test_a_restore_does_not_take_a_store_that_lacks_room_for_a_lost_one(project, monkeypatch, tmp_path):
    def full_for_the_present_store(db, projections):
        if db.folder.path == project.root / ".platform":
            raise duckdb.TransactionException("Failed to commit: No space left on device")
        catch_up(db, projections)

    catch_up = Database.catch_up
    async with project.applied(MANIFESTS) as platform:
        await platform.upkeep.backup(tmp_path / "backup")
        await platform.memory.set("a", "key", 1)
        with monkeypatch.context() as patch:
            patch.setattr(Database, "catch_up", full_for_the_present_store)
            with pytest.raises(StoreError, match=r"could not be replaced.*No space"):
                await platform.upkeep.restore(tmp_path / "backup")
        assert await platform.memory.get("a", "key") == 1
