import shutil

import pytest

from tests.support.skills import one_skill

AGENTS = """
{kind: Agent, name: own, grants: [{allow: '*'}]}
---
{kind: Agent, name: team, workspace: work, grants: [{allow: '*'}]}
---
{kind: Agent, name: wide, workspace: ., grants: [{allow: '*'}]}
"""
USERS = ["ann", "Ann", "../own", "é" * 200, None]


def notes(project):
    return {it.read_text(): it for it in (project.root / ".platform/workspaces").rglob("note")}


async def test_each_user_has_a_folder_that_no_other_run_reaches_until_they_are_forgotten(project):
    if not shutil.which("bwrap"):
        pytest.skip("bubblewrap is not installed")
    async with project.applied(AGENTS) as platform:

        def call(agent, user, tool, **arguments):
            return platform.tools.call(agent, tool, arguments, user=user)

        for user in USERS:
            assert (await call("own", user, "fs.glob", pattern="**")).output == []
            await call("own", user, "fs.write", path="note", content=f"of {user}")
        for user in USERS:
            assert (await call("own", user, "fs.read", path="note")).output == f"of {user}"
        kept = notes(project)
        assert kept["of None"] == project.root / ".platform/workspaces/own/note"

        anns = kept["of ann"]
        for agent, user in (("own", "Ann"), ("own", None), ("wide", "Ann")):
            path = anns.relative_to(project.root) if agent == "wide" else anns
            assert (await call(agent, user, "fs.read", path=str(path))).status == "failed"
            seen = await call(agent, user, "shell.run", command=f"grep -h . note {anns} ../*/*/*/note | sort -u")
            assert seen.output["stdout"] == (f"of {user}\n" if agent == "own" else "")

        await call("team", "ann", "fs.write", path="note", content="for all")
        assert (await call("team", "Ann", "fs.read", path="note")).output == "for all"

        await platform.upkeep.gc("0s")
        assert notes(project) == kept
        await platform.memory.forget_user("ann")
        assert notes(project).keys() == kept.keys() - {"of ann"}
        assert (await call("own", "ann", "fs.exists", path="note")).output is False
        assert (project.root / "work/note").exists()


async def test_a_runs_own_folder_lies_in_its_users_and_goes_with_the_run(project, model):
    helper = "{kind: Agent, name: b, workspace_per_run: true, grants: [{allow: fs.write}]}"
    model.call(("fs_write", {"path": "note", "content": "ann"}))
    model.say("Done.")
    manifests = one_skill("ask: {tool: agent.b, with: {message: Go.}}", others=helper)
    async with project.applied(manifests) as platform:
        run = await platform.run("a", skill="s", user="ann")
        top, _, *rest = notes(project)["ann"].relative_to(project.root / ".platform/workspaces").parts
        assert (top, rest) == ("@users", ["b", "runs", run.id, "note"])
        await platform.upkeep.gc("0s")
        assert not notes(project)
