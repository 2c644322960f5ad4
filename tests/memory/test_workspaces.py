"""Two projects stand for two machines."""

import io
from datetime import UTC, datetime

import pytest

from agentsd.contracts.errors import Conflict, InvalidInput
from agentsd.service.shared_folder import Manifest, SharedFolder
from tests.support.sandbox import Sandbox

AGENT = "{kind: Agent, name: a, workspace: work}"


@pytest.fixture
def shared(tmp_path):
    (tmp_path / "shared").mkdir()
    return tmp_path / "shared"


@pytest.fixture
def other(project, tmp_path):
    return Sandbox(tmp_path / "other")


def files(sandbox):
    work = sandbox.root / "work"
    return {str(path.relative_to(work)): path.read_text() for path in work.rglob("*") if path.is_file()}


async def values(platform):
    return {it.key: it.value for it in await platform.memory.list("a")}


async def test_a_pull_takes_what_changed_there_keeps_what_changed_here_and_refuses_a_clash(project, other, shared):
    async with project.applied(AGENT) as here, other.applied(AGENT) as there:
        for name in ("edited", "dropped", "mine", "deep/file", ".env"):
            project.write(f"work/{name}", "1")
            await here.memory.set("a", name, 1)
        (project.root / "work" / "link").symlink_to(project.root / "agents.d" / "main.yaml")
        assert (await here.transfer.push("a", shared)).left_out == ["link"]
        assert not (await here.transfer.push("a", shared)).new
        await there.transfer.pull("a", shared)
        first = dict.fromkeys(["edited", "dropped", "mine", "deep/file"], "1")
        assert (files(other), await values(there)) == (first, await values(here))

        for gone in ("dropped", "deep/file"):
            (project.root / "work" / gone).unlink()
            await here.memory.delete("a", gone)
        (project.root / "work" / "deep").rmdir()
        project.write("work/deep", "now a file")
        for sandbox, platform, name in ((project, here, "edited"), (other, there, "mine")):
            sandbox.write(f"work/{name}", "2")
            await platform.memory.set("a", name, 2)
        await here.transfer.push("a", shared)
        with pytest.raises(Conflict, match="not pulled here"):
            await there.transfer.push("a", shared)
        assert (await there.transfer.pull("a", shared)).kept == ["mine"]
        merged = {"edited": "2", "mine": "2", "deep": "now a file"}, {"edited": 2, "mine": 2, ".env": 1}
        assert (files(other), await values(there)) == merged

        project.write("work/edited", "3")
        await here.memory.set("a", "mine", 3)
        await here.transfer.push("a", shared)
        with pytest.raises(Conflict, match="the value mine changed both"):
            await there.transfer.pull("a", shared)
        assert (files(other), await values(there)) == merged
        other.write("work/edited", "4")
        with pytest.raises(Conflict, match="edited changed both"):
            await there.transfer.pull("a", shared)
        await there.transfer.pull("a", shared, force=True)
        assert (files(other)["edited"], await values(there)) == ("3", await values(here))

        await there.transfer.pull("a", shared, "1")
        assert files(other) == first
        assert [it.current for it in await there.transfer.snapshots("a", shared)] == [False, False, True]


async def test_a_snapshot_that_is_still_arriving_or_was_pushed_at_once_overwrites_nothing(project, other, shared):
    async with project.applied(AGENT) as here, other.applied(AGENT) as there:
        project.write("work/file", "content")
        await here.memory.set("a", "k", 1)
        await here.transfer.push("a", shared)
        for arriving in [path for path in shared.rglob("*") if path.is_file()]:
            whole = arriving.read_bytes()
            for so_far in (whole[:-1], bytes(len(whole))):
                arriving.write_bytes(so_far)
                with pytest.raises(Conflict, match="try again later"):
                    await there.transfer.pull("a", shared)
            arriving.write_bytes(whole[:-1])
            assert [it.whole for it in await there.transfer.snapshots("a", shared)] == [False]
            arriving.write_bytes(whole)
        assert (files(other), await values(there)) == ({}, {})
        await there.transfer.pull("a", shared)

        project.write("work/file", "from here")
        ours = shared / "a" / "snapshots" / f"{(await here.transfer.push('a', shared)).snapshot}.json"
        delayed = ours.rename(shared / "on its way")
        other.write("work/file", "from there")
        theirs = await there.transfer.push("a", shared)
        delayed.rename(ours)
        with pytest.raises(Conflict, match="pushed at once"):
            await here.transfer.pull("a", shared)
        with pytest.raises(Conflict, match="file changed both"):
            await here.transfer.pull("a", shared, theirs.snapshot)


async def test_a_pull_writes_nothing_that_the_agent_could_not(project, shared, tmp_path):
    (tmp_path / "outside").mkdir()
    (project.root / "link").symlink_to(tmp_path / "outside")
    folder = SharedFolder(shared, "a")
    memory = folder.put(io.BytesIO(b'{"format": "agentsd-memory", "version": 1}\n{"record": "end"}\n'))
    blob = folder.put(io.BytesIO(b"kind: Agent"))
    paths = ["../outside/x", str(tmp_path / "outside" / "x"), "link/x", "link", "agents.d/x.yaml", "platform.yaml"]
    paths += [".env", ".git/config", ".platform/token", "a/../b", "", ".", "nul\0", "fine/inner"]
    async with project.applied("{kind: Agent, name: a, workspace: .}") as platform:
        for number, path in enumerate(paths, 1):
            listed = {"fine": blob, path: blob}
            folder.publish(
                number, Manifest(parent=None, created_at=datetime.now(UTC), by="", memory=memory, files=listed)
            )
            with pytest.raises(InvalidInput, match="nothing was changed"):
                await platform.transfer.pull("a", shared, force=True)
        with pytest.raises(InvalidInput, match="overlap"):
            await platform.transfer.push("a", project.root)
    assert (list((tmp_path / "outside").iterdir()), (project.root / "fine").exists()) == ([], False)


async def test_a_users_files_travel_only_when_that_user_is_named(project, other, shared):
    agents = f"{AGENT}\n---\n{{kind: Agent, name: b, grants: [{{allow: fs.*}}]}}"
    async with project.applied(agents) as here, other.applied(agents) as there:

        async def notes():
            reads = [await there.tools.call("b", "fs.read", {"path": "note"}, user=it) for it in ("ann", "bob", None)]
            return [run.output for run in reads]

        assert (await here.transfer.push("b", shared, user="ann")).files == 0
        for user in ("ann", "bob", None):
            await here.tools.call("b", "fs.write", {"path": "note", "content": f"of {user}"}, user=user)
        await here.memory.set("b", "k", 1, user="bob")
        await here.transfer.push("b", shared, user="ann")
        assert not (await here.transfer.push("b", shared, user="ann")).new
        assert (await there.transfer.pull("b", shared, user="ann")).memory is None
        assert (await notes(), await there.memory.list("b", user="bob")) == (["of ann", None, None], [])

        await here.transfer.push("b", shared)
        await there.transfer.pull("b", shared)
        assert await notes() == ["of ann", None, "of None"]
        assert [len(await there.transfer.snapshots("b", shared, user=it)) for it in ("ann", "bob", None)] == [2, 0, 1]
        with pytest.raises(InvalidInput, match="all users of 'a' share its workspace"):
            await here.transfer.push("a", shared, user="ann")


async def test_a_file_that_outgrows_a_snapshot_is_deleted_nowhere(project, other, shared):
    async with project.applied(AGENT) as here, other.applied(AGENT) as there:
        project.write("work/log", "1" * (10 << 20))
        assert (await here.transfer.push("a", shared)).left_out == []
        await there.transfer.pull("a", shared)
        project.write("work/log", "1" * (10 << 20) + "2")
        project.write("work/new", "1")
        assert (await here.transfer.push("a", shared)).left_out == ["log"]
        pulled = await there.transfer.pull("a", shared)
        assert (pulled.written, pulled.deleted) == (["new"], [])
        other.write("work/new", "2")
        await there.transfer.push("a", shared)
        pulled = await here.transfer.pull("a", shared)
        assert (pulled.written, pulled.kept) == (["new"], ["log"])
