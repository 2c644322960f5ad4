import json

import pytest

from agentsd.contracts.errors import Conflict
from tests.reconciler.plans import agent, apply, documents, widened

READ = "log('loaded')\n@tool(effect='read')\ndef read() -> int:\n    return 1\n"
WIPE = "@tool\ndef wipe() -> None:\n    pass\n"
ALL = agent("{allow: t.*}")


def edit_lock(project, edit):
    lock = json.loads((project.root / "platform.lock").read_text())
    edit(lock["toolsets"]["t"]["tools"])
    project.write("platform.lock", json.dumps(lock))


async def test_a_project_with_no_lock_is_planned_without_running_code_and_applied_with_it(project):
    project.tools(READ)
    project.manifests(ALL)
    async with project.open() as platform:
        plan = await platform.plan()
        assert (project.ledger, plan.stale_toolsets) == ([], ["t"])
        assert set(widened(plan)) == {(None, "Toolset t"), ("a", "t.*")}
        await platform.apply(plan)
        again = await platform.plan()
        assert (again.changes, again.warnings) == ([], [])
        assert (await platform.applied.agents())[0].tools == ["t.read"]


async def test_a_stale_lock_does_not_hide_that_a_glob_covers_new_code(project):
    project.tools(READ)
    async with project.applied(documents(ALL, agent("{allow: agent.a}", "b"), agent("", "c"))) as platform:
        project.tools(READ + WIPE)
        found = widened(await platform.plan())
    assert set(found) == {(None, "Toolset t"), ("a", "t.*"), ("a", "t.read"), ("b", "t.*"), ("b", "t.read")}


@pytest.mark.parametrize("against", [None, "HEAD"])
async def test_a_deleted_lock_does_not_hide_a_looser_rule(project, against):
    project.tools(READ + WIPE)
    async with project.applied(agent("{allow: t.*}, {allow: t.wipe, approval: required}")) as platform:
        project.commit()
        (project.root / "platform.lock").unlink()
        assert (await platform.plan(against=against)).changes == []
        assert await platform.applied.files() == "applied"
        project.manifests(ALL)
        assert widened(await platform.plan(against=against)) == {("a", "t.wipe"): "no longer needs approval"}


async def test_a_lock_that_was_never_committed_does_not_hide_a_dropped_approval(project):
    project.tools(WIPE)
    project.manifests(agent("{allow: t.wipe}, {allow: t.*, approval: required}"))
    project.commit()
    project.manifests(agent("{allow: t.wipe}"))
    async with project.open() as platform:
        assert (await platform.plan(against="HEAD")).widens


async def test_a_lock_that_leaves_out_a_tool_is_not_applied(project):
    project.tools(READ + WIPE)
    project.manifests(ALL)
    project.cli("tools", "lock")
    edit_lock(project, list.pop)
    assert "lists other tools than the code" in project.cli("apply", "--yes", code=1).stderr
    assert project.cli("history", "--json").json == []


async def test_a_lock_that_calls_a_write_a_read_widens_and_is_not_applied(project):
    project.tools(WIPE)
    async with project.applied(ALL) as platform:
        edit_lock(project, lambda tools: tools[0].update(effect="read"))
        plan = await platform.plan()
        assert plan.widens
        with pytest.raises(Conflict, match="lists other tools"):
            await platform.apply(plan)


async def test_a_plan_made_with_a_stale_lock_does_not_pick_up_later_edits(project):
    project.tools(READ)
    project.manifests(ALL)
    async with project.open() as platform:
        plan = await platform.plan()
        project.manifests(agent("{allow: '*'}"))
        with pytest.raises(Conflict, match="files have changed"):
            await platform.apply(plan)


async def test_an_edit_that_leaves_the_code_alone_runs_none_of_it(project):
    project.tools(READ)
    async with project.applied(ALL):
        assert project.ledger == ["loaded"]
    async with project.open() as platform:
        await apply(platform, project, agent("{allow: t.read}"))
    assert project.ledger == ["loaded"]


async def test_letting_code_read_a_secret_widens(project):
    project.tools(READ)
    async with project.applied(ALL) as platform:
        project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [KEY]}")
        assert widened(await platform.plan()) == {(None, "Toolset t"): "its code may read KEY"}


def test_the_command_shows_the_true_tools_and_writes_the_lock_only_when_it_applies(project):
    project.tools(READ + WIPE)
    project.manifests(ALL)
    assert "t.read, t.wipe: newly allowed" in project.cli("apply", code=1).stdout
    assert not (project.root / "platform.lock").exists()
    project.cli("apply", "--yes")
    assert "t.wipe" in (project.root / "platform.lock").read_text()


@pytest.mark.parametrize(
    ("path", "text", "said"),
    [
        ("shared.py", "def (", "not valid Python"),
        ("agents.d/t.yaml", "{kind: Toolset, name: t, python: [", "agents.d/t.yaml"),
        ("agents.d/t.yaml", "{kind: Toolset, name: t, python: cod.py}", "cod.py"),
    ],
)
def test_locking_a_project_with_errors_keeps_the_lock(project, path, text, said):
    project.write("shared.py", "")
    project.write("code_of_t.py", "import shared\nfrom agentsd import tool\n" + WIPE)
    project.write("agents.d/t.yaml", "{kind: Toolset, name: t, python: code_of_t.py}")
    project.manifests(ALL)
    project.cli("tools", "lock")
    kept = (project.root / "platform.lock").read_text()
    project.write(path, text)
    assert said in project.cli("tools", "lock", code=1).stderr
    assert "t.wipe" in kept
    assert (project.root / "platform.lock").read_text() == kept


async def test_an_error_that_a_fresh_lock_cures_does_not_block_locking(project):
    project.tools(READ + WIPE)
    async with project.applied(agent("{allow: t.wipe}")) as platform:
        edit_lock(project, list.pop)
        assert await platform.applied.files() == "invalid"
        await platform.revisions.lock()
        assert await platform.applied.files() == "applied"
