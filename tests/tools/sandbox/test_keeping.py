import asyncio
import errno
import io
import re
import shutil
import tarfile
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.tools.builtin.fs_paths import Workspace
from agentsd.tools.sandbox import keeping, rescue
from agentsd.tools.sandbox.stage import Loans, Stage
from tests.support.sandbox import PATIENCE, eventually
from tests.tools.calling import Context

FILES = {"d": "precious\n", "other": "other\n", "dir/x": "inner\n", "repo/x": "tracked\n", "repo/.git/HEAD": "ref\n"}


@pytest.fixture
def work(project):
    for name, text in FILES.items():
        project.write(f"work/{name}", text)
    return project.root / "work"


def texts(root):
    return {str(it.relative_to(root)): it.read_text() for it in root.rglob("*") if it.is_file()}


def unpacked(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        return {it.name: archive.extractfile(it).read().decode() for it in archive}


async def saved(sh, result):
    name = re.search(r"artifact:(not-kept-\w+\.tar)", result["stderr"])[1]
    path = next((sh.platform.core.folder.artifacts).glob(f"*/{name}"))
    return unpacked(path.read_bytes())


async def test_nothing_is_replaced_or_removed_once_a_change_is_refused(programs, work):
    scripts = [
        "mv d .env; echo > d",
        "mv d .env; mv other d",
        "mv d .env; mkdir d",
        "mv d .env; ln -s other d",
        "mv d t; mkdir d; mv t d/.env",
        "mv dir .git; echo > dir",
        "mv repo/x t; rm -r repo; mv t repo",
        "cp d .env; sed -i d d",
    ]
    async with programs() as sh:
        for script in scripts:
            result = await sh(script)
            assert (result["exit_code"], texts(work)) == (1, FILES), script
        assert result["stderr"] == (
            "[not kept: the removal or replacement of d, because of what follows]\n[not kept: .env: it is protected]\n"
        )
        assert (await sh("mv d t; mv dir d; mv other dir; mv t other"))["exit_code"] == 0
    swapped = {"d/x": "inner\n", "dir": "other\n", "other": "precious\n"}
    assert texts(work) == swapped | {name: text for name, text in FILES.items() if name.startswith("repo")}


@pytest.mark.parametrize(
    ("script", "meanwhile"),
    [
        ("mv d other; echo > d", lambda work: (work / "dir/x").replace(work / "other")),
        ("mv d D", lambda work: (work / "D").hardlink_to(work / "d")),  # as a file system that ignores case has it
    ],
)
async def test_a_file_stays_if_its_new_place_was_taken_meanwhile(programs, work, script, meanwhile):
    signal = work / "signal"
    signal.touch()
    async with programs() as sh:
        running = asyncio.create_task(sh(f"{script}; echo up > signal; until grep -q go signal; do sleep 0.01; done"))
        await eventually(signal.read_text)
        meanwhile(work)
        signal.write_text("go")
        assert (await running)["exit_code"] == 1
    assert (work / "d").read_text() == "precious\n"


async def test_the_only_copy_of_what_was_overwritten_is_saved(programs, work, monkeypatch):
    def full(staged, found, holder, name):
        if moved:
            raise OSError(errno.ENOSPC, "No space left on device")
        moved.append(name)
        move(staged, found, holder, name)

    moved, move = [], keeping._move
    async with programs() as sh:
        result = await sh("mkdir .git; cp other .git/copy && echo new > other")
        assert await saved(sh, result) == {".git/copy": "other\n"}
        result = await sh("cp dir/x .env && : > dir/x && rm dir/x")
        assert await saved(sh, result) == {".env": "inner\n"}

        monkeypatch.setattr(keeping, "_move", full)
        result = await sh("mv d t; mv other d; mv t other")
        assert {*(await saved(sh, result)).values(), (work / "d").read_text()} == {"precious\n", "new\n"}


async def test_a_cancelled_program_that_has_overwritten_a_file_keeps_its_copies(programs, work):
    script = "cp d d.bak; cp d t; mv t dir/x; rm other; echo new > d; sleep 300"
    async with programs() as sh:
        running = asyncio.create_task(sh.run(command=script, timeout=300))
        await eventually(lambda: (work / "d").read_text() == "new\n")
        await sh.platform.runs.cancel((await sh.platform.runs.list())[0].id)
        assert (await running).status == "cancelled"
        await eventually(lambda: (work / "dir/x").read_text() == "precious\n")
    assert texts(work) == FILES | {"d": "new\n", "d.bak": "precious\n", "dir/x": "precious\n"}


async def only_archive(platform, run):
    [artifact] = await platform.artifacts.list(run.id)
    return unpacked((await platform.artifacts.get(run.id, artifact.name)).content)


@pytest.mark.parametrize("moment", ["running", "keeping", "packing"])
async def test_a_cancelled_call_saves_the_only_copy_of_what_was_overwritten(programs, work, monkeypatch, moment):
    reached, cancelled = threading.Event(), threading.Event()
    if moment != "running":
        module, name = (keeping, "changes_of") if moment == "keeping" else (rescue, "_pack")
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *given: reached.set() or (cancelled.wait(PATIENCE) and real(*given)))
    async with programs() as sh:
        running = asyncio.create_task(sh.run(command="cp d .env; echo x > d" + "; sleep 300" * (moment == "running")))
        await eventually(lambda: (work / "d").read_text() == "x\n" and (moment == "running" or reached.is_set()))
        [run] = await sh.platform.runs.list()
        cancelling = asyncio.create_task(sh.platform.runs.cancel(run.id))
        await eventually(lambda: sh.platform.runs.timeline(run=run.id, types=["run.cancelling"]))
        cancelled.set()
        await cancelling
        assert (await running).status == "cancelled"
        assert await only_archive(sh.platform, run) == {".env": "precious\n"}
        [line] = await sh.platform.runs.timeline(run=run.id, types=["log"])
        assert "saved in artifact:not-kept-" in line.payload


async def test_a_call_that_the_engine_cuts_off_saves_the_only_copy_of_what_was_overwritten(programs, work):
    async with programs() as sh:
        running = asyncio.create_task(sh.run(command="cp d .env; echo x > d; sleep 300"))
        await eventually(lambda: (work / "d").read_text() == "x\n")
        alarms = sh.platform.core.engine._services.alarms
        alarms._clock = lambda: 1e12
        alarms._ring()
        run = await running
        assert "timed out" in str(run)
        assert await only_archive(sh.platform, run) == {".env": "precious\n"}


_PLACES = st.sampled_from(["a", "b", "c", "a/x", "b/x", "c/x", "c/y", "c/x/z", ".env", "b/.git"])
_STEPS = st.tuples(st.sampled_from(["move", "move", "create", "mkdir", "remove"]), _PLACES, _PLACES)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(_STEPS, max_size=12))
def test_the_workspace_becomes_the_stage_or_loses_nothing(steps):
    with tempfile.TemporaryDirectory() as folder:
        work, before = Path(folder, "work"), {name: name for name in ("a", "b/x", "c/x/z", "c/y")}
        for name in before:
            (work / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).write_text(name)
        stage = Stage(Workspace(Context(work)), Path(folder, "stage"), Loans())
        stage.fill(())
        for verb, *names in steps:
            one, other = (stage.path / name for name in names)
            with suppress(OSError):
                if verb == "move":
                    one.rename(other)
                elif verb == "remove":
                    shutil.rmtree(one) if one.is_dir() else one.unlink()
                else:
                    one.mkdir() if verb == "mkdir" else one.touch(exist_ok=False)
        wanted, is_refused = texts(stage.path), any(stage.path.rglob(".*"))
        assert bool(keeping.keep_changes(stage).problems) == is_refused
        assert texts(work).items() >= before.items() if is_refused else texts(work) == wanted
