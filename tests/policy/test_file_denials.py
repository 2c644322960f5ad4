from tests.support.granted import granted
from tests.support.skills import run_skill


async def test_a_deny_with_no_path_covers_every_file_and_leaves_the_names(project):
    project.write("work/a.txt", "word")
    async with granted(project, "[{allow: fs.*}, {deny: [fs.read, fs.write]}]") as call:
        assert "by the rule `deny fs.read, fs.write`" in await call.error("fs.delete", path="a.txt")
        assert "reading a.txt is denied" in await call.error("fs.grep", path="a.txt", pattern="w")
        assert [entry["path"] for entry in await call("fs.list")] == ["a.txt"]


async def test_the_tool_that_a_rule_names_is_judged_on_all_its_arguments(project):
    async with granted(project, "[{allow: fs.*}, {deny: fs.write, where: {content: '*bad*'}}]") as call:
        await call("fs.write", path="a.txt", content="good")
        assert "changing a.txt is denied" in await call.error("fs.edit", path="a.txt", old="good", new="bad")


async def test_a_file_that_may_not_be_read_can_still_be_written(project):
    async with granted(project, "[{allow: fs.*}, {deny: fs.read, where: {path: drop/**}}]") as call:
        assert (await call("fs.write", path="drop/a.txt", content="x"))["size"] == 1


async def test_removing_the_deny_is_a_widening_though_fs_read_is_not_granted(project):
    agents = """
        {kind: Agent, name: a, grants: [{allow: agent.b}]}
        ---
        {kind: Agent, name: b, grants: [{allow: sql.query}%s]}
    """
    async with project.applied(agents % ", {deny: fs.read, where: {path: secret/**}}") as platform:
        project.manifests(agents % "")
        plan = await platform.plan()
    assert plan.widens
    assert {(it.agent, it.tool, it.change) for it in plan.permissions} == {(it, "fs.read", "widened") for it in "ab"}


async def test_a_cached_search_does_not_outlast_a_new_deny(project):
    project.write("work/secret/a.txt", "word")
    step = "x: {tool: fs.grep, with: {pattern: word}, cache: 1h}"
    for deny, found in (("", 1), (", {deny: fs.read, where: {path: secret/**}}", 0)):
        run = await run_skill(
            project, step, skill='output: "{{ steps.x }}"', grants=f"[{{allow: fs.*}}{deny}]", agent="workspace: work"
        )
        assert len(run.output["matches"]) == found
