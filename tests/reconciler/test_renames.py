import pytest

from agentsd.contracts.errors import InvalidInput
from tests.reconciler.plans import actions, agent, apply, documents

NOTE = "{kind: Skill, name: note, steps: {n: {tool: memory.set, with: {key: note, value: written}}}}"


def named(name, former=None, terms=""):
    more = "skills: [note]" + (f", renamed_from: {former}" if former else "")
    return agent(f"{{allow: memory.set, {terms}}}", name, more)


@pytest.fixture
async def platform(project):
    project.write("skills.d/note.yaml", NOTE)
    async with project.applied(named("a")) as platform:
        await platform.memory.set("a", "owner", "first")
        yield platform


async def memory(platform, name):
    return {item.key: item.value for item in await platform.memory.list(name)}


async def test_memory_and_history_follow_a_chain_of_renames(project, platform):
    run = await platform.run("a", skill="note")
    for former, name in ("ab", "bc", "ca", "ad"):
        plan = await apply(platform, project, named(name, former))
        assert (actions(plan), plan.impact.orphaned_memory) == ([("rename", "Agent", name)], [])
        assert await memory(platform, name) == {"owner": "first", "note": "written"}
        assert [(it.id, it.agent) for it in await platform.runs.list(name)] == [(run.id, name)]
        assert (await platform.plan()).changes == []


async def test_a_run_in_flight_goes_on_under_the_new_name(project, platform):
    await apply(platform, project, named("a", terms="approval: required"))
    run = await platform.run("a", skill="note")
    plan = await apply(platform, project, named("b", "a", "approval: required"))
    assert [(it.run, it.denied) for it in plan.impact.waiting_approvals] == [(run.id, False)]
    await platform.waits.decide(run.id, "approve")
    assert (await platform.runs.finish(run.id)).status == "succeeded"
    assert (await memory(platform, "b"))["note"] == "written"


async def test_a_new_agent_with_an_old_name_starts_empty(project, platform):
    await platform.run("a", skill="note")
    await apply(platform, project, named("b", "a"))
    await apply(platform, project, documents(named("a"), named("b")))
    assert (await memory(platform, "a"), await platform.runs.list("a")) == ({}, [])
    assert (await memory(platform, "b"))["owner"] == "first"


async def test_a_rollback_gives_each_name_the_data_that_it_had(project, platform):
    await apply(platform, project, named("b", "a"))
    await apply(platform, project, documents(named("a"), named("b")))
    await platform.memory.set("a", "owner", "second")
    await platform.apply(await platform.revisions.plan_rollback(1))
    assert await memory(platform, "a") == {"owner": "first"}
    [set_aside] = await platform.memory.orphans()
    assert await memory(platform, set_aside.agent) == {"owner": "second"}
    await platform.apply(await platform.revisions.plan_rollback(3))
    assert [await memory(platform, name) for name in "ab"] == [{"owner": "second"}, {"owner": "first"}]
    assert await platform.memory.orphans() == []


async def test_a_rollback_of_a_rename_is_a_rename(project, platform):
    await apply(platform, project, named("b", "a"))
    plan = await platform.revisions.plan_rollback(1)
    assert (actions(plan), plan.widens) == ([("rename", "Agent", "a")], False)


async def test_an_agent_that_comes_back_has_its_own_memory_not_a_later_namesakes(project, platform):
    for manifests in (named("b", "a"), named("a"), named("c"), named("b", "a")):
        await apply(platform, project, manifests)
    assert await memory(platform, "b") == {"owner": "first"}


async def test_a_renamed_trigger_keeps_its_place(project, platform):
    trigger = "{kind: Trigger, agent: a, skill: note, cron: '0 9 * * *', name: %s}"
    await apply(platform, project, documents(named("a"), trigger % "old"))
    plan = await apply(platform, project, documents(named("a"), trigger % "new, renamed_from: old"))
    assert actions(plan) == [("rename", "Trigger", "new")]
    assert (await platform.revisions.get()).identity("new", "Trigger") == "old"


async def test_a_deleted_agents_memory_is_kept_until_it_is_pruned(project, platform):
    plan = await apply(platform, project, named("b"))
    assert [(it.agent, it.keys) for it in plan.impact.orphaned_memory] == [("a", 1)]
    await apply(platform, project, named("a"))
    assert await memory(platform, "a") == {"owner": "first"}
    with pytest.raises(InvalidInput, match="still exists"):
        await platform.memory.prune(["a"])
    await apply(platform, project, named("b"))
    await platform.memory.set("b", "owner", "second")
    await platform.memory.prune(["a"])
    assert [await memory(platform, name) for name in "ab"] == [{}, {"owner": "second"}]
