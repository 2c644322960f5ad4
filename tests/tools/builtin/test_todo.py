from tests.support.skills import one_skill, run_skill


async def test_calls_made_at_once_all_land_and_each_run_has_its_own_plan(project):
    steps = """
        add: {tool: todo.write, each: [a, b, c], with: {items: [{id: "{{ item }}", text: "do {{ item }}"}]}}
        tick: {tool: todo.write, after: [add], with: {items: [{id: b, status: done}]}}
    """
    async with project.applied(one_skill(steps, skill="output: '{{ [steps.add, steps.tick] }}'")) as platform:
        for _ in range(2):
            added, plan = (await platform.run("a", skill="s")).output
            assert sorted(map(len, added)) == [1, 2, 3]
            assert plan == [
                {"id": it, "text": f"do {it}", "status": "done" if it == "b" else "pending"} for it in "abc"
            ]


async def test_a_wrong_change_is_refused_whole(project):
    steps = """
        bad: {tool: todo.write, on_error: continue, with: {items: [{id: tests, text: x}, {id: test, status: done}]}}
        plan: {tool: todo.list, after: [bad]}
    """
    run = await run_skill(project, steps, skill="output: '{{ [errors.bad[0].message, steps.plan] }}'")
    assert "did you mean 'tests'?" in run.output[0] and run.output[1] == []


def test_the_plan_survives_a_crash(project):
    project.tools("@tool(effect='read')\ndef die() -> None:\n    if log('die') == 1:\n        os._exit(9)")
    steps = """
        add: {tool: todo.write, with: {items: [{id: a, text: first, status: in_progress}]}}
        die: {tool: t.die, after: [add]}
        plan: {tool: todo.list, after: [die]}
    """
    project.manifests(one_skill(steps, skill="output: '{{ steps.plan }}'"))
    project.cli("apply", "--yes")
    project.cli("run", "a", "--skill", "s", code=9)
    resumed = project.cli("resume", project.cli("runs", "--json").json[0]["id"], "--json").json
    assert resumed["output"] == [{"id": "a", "text": "first", "status": "in_progress"}]
