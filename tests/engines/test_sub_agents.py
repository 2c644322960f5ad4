import psutil
import pytest

from agentsd.contracts.errors import Conflict
from tests.support.engines import all_ended
from tests.support.sandbox import eventually
from tests.support.scripted_model import calls, text
from tests.support.skills import one_skill, run_skill, tool_results

TOOLS = """
    import subprocess

    @tool
    async def send(context: ToolContext, to: str = "x") -> str:
        log(f"{context.agent} for {context.user} sends to {to}")
        return "sent"

    @tool(effect="read")
    async def look() -> str:
        return "seen"

    SLEEPER = f"sleep 60 & echo $! >> {HERE}/ledger; wait"

    @tool
    def blocking_process() -> None:
        subprocess.run(["sh", "-c", SLEEPER])

    @tool
    async def async_process() -> None:
        await (await asyncio.create_subprocess_exec("sh", "-c", SLEEPER)).wait()
"""
HELPER = "{kind: Agent, name: b, grants: [{allow: 't.*'}]}"
CALL = "x: {tool: agent.b, with: {message: Go.}}"


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


@pytest.mark.parametrize("background", ["false", "true"])
async def test_a_called_agent_has_its_own_grants_its_callers_denies_and_user(project, model, background):
    model.call(("t_send", {"to": "team"}), ("t_send", {"to": "boss"}))
    model.say("Done.")
    steps = f"x: {{tool: agent.b, with: {{message: Go., background: {background}}}}}"
    grants = "[{allow: agent.b}, {deny: t.send, where: {to: boss}}, {deny: t.look}]"
    async with project.applied(one_skill(steps, grants=grants, others=HELPER)) as platform:
        run = await platform.run("a", skill="s", user="ada")
        await all_ended(platform)
        [child] = await platform.runs.list("b")
    assert (child.parent, child.output, run.output) == (run.id, "Done.", child.id if background == "true" else "Done.")
    assert project.ledger == ["b for ada sends to team"]
    assert "denied to the agent 'a'" in tool_results(model.requests[1])[1]
    assert "t_look" not in [tool["function"]["name"] for tool in model.requests[0]["tools"]]


async def test_an_approval_in_a_sub_agent_makes_its_caller_wait_too(project, model):
    model.call(("t_send", {}))
    model.say("Done.")
    helper = "{kind: Agent, name: b, grants: [{allow: t.send, approval: required}]}"
    async with project.applied(one_skill(CALL, others=helper)) as platform:
        run = await platform.run("a", skill="s")
        assert [it.status for it in await platform.runs.list()] == ["waiting"] * 2
        assert (await platform.waits.decide(run.id, "approve")).output == "Done."
        assert [it.status for it in await platform.runs.list()] == ["succeeded"] * 2


@pytest.mark.parametrize("retry", ["retry: {attempts: 2, backoff: 0}", ""])
async def test_a_sub_agent_that_failed_goes_on_from_there_and_repeats_no_write(project, model, retry):
    model.call(("t_send", {}))
    model.say("")
    model.say("Done.")
    async with project.applied(
        one_skill(f"x: {{tool: agent.b, with: {{message: Go.}}, {retry}}}", others=HELPER)
    ) as platform:
        run = await platform.run("a", skill="s")
        run = run if retry else await platform.waits.resume(run.id)
    assert (run.output, len(project.ledger), run.usage.model_calls) == ("Done.", 1, 3)


@pytest.mark.parametrize("background", [False, True])
async def test_agents_cannot_call_each_other_without_bound(project, model, monkeypatch, background):
    monkeypatch.setattr("agentsd.runtime.calls.MAX_DEPTH", 4)

    def call_again(request):
        again = calls(("agent_a", {"message": "Again.", "background": background}))
        return text(tool_results(request)[0]) if tool_results(request) else again

    model.respond(call_again)
    async with project.applied("{kind: Agent, name: a, grants: [{allow: agent.a}]}") as platform:
        await platform.run("a", "Go.")
        await all_ended(platform)
        runs = await platform.runs.list()
    assert (len(runs), "at most 4 deep" in runs[0].output) == (5, True)


async def test_a_spawned_agent_holds_only_what_it_is_lent_on_its_parents_terms(project, model):
    model.call(
        ("t_send", {"to": "team"}), ("t_send", {"to": "boss"}), ("t_look", {}), ("agent_spawn", {"message": "Hi"})
    )
    model.say("Done.")
    steps = """
        x:
          tool: agent.spawn
          with: {message: Go., instructions: "Be {% raw %}{{ terse }}{% endraw %}.", tools: [t.send]}
    """
    run = await run_skill(project, steps, grants="[{allow: [agent.spawn, t.look]}, {allow: t.send, where: {to: team}}]")
    assert model.requests[0]["messages"][0]["content"] == "Be {{ terse }}."
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["t_send"]
    assert ["denied" in result for result in tool_results(model.requests[1])] == [False, True, True, True]
    assert (run.output, len(project.ledger)) == ("Done.", 1)


async def test_nothing_can_be_lent_that_the_parent_lacks(project):
    run = await run_skill(
        project, "x: {tool: agent.spawn, with: {message: Go., tools: [t.send]}}", grants="[{allow: agent.spawn}]"
    )
    assert "'t.send' is none of the tools of its caller" in run.error


async def test_cancel_reaches_waited_for_and_background_runs_and_their_processes(project, model):
    model.call(("t_blocking_process", {}))
    model.call(("t_async_process", {}))
    steps = f"{CALL}\ny: {{tool: agent.b, with: {{message: Go., background: true}}}}"
    async with project.applied(one_skill(steps, others=HELPER)) as platform:
        run = await platform.runs.start("a", skill="s")
        await eventually(lambda: len(project.ledger) == 2)
        sleepers = [psutil.Process(int(pid)) for pid in project.ledger]
        [waited_for] = [it for it in await platform.runs.list("b") if it.root == run.id]
        with pytest.raises(Conflict, match="cancel that one"):
            await platform.runs.cancel(waited_for.id)
        await platform.runs.cancel(run.id)
        assert [it.status for it in await platform.runs.list()] == ["cancelled"] * 3
    await eventually(lambda: not any(map(_is_running, sleepers)))


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


async def test_calls_on_one_thread_take_turns_even_when_one_waits_for_a_person(project, model):
    model.call(("t_send", {}))
    model.respond(lambda request: text(f"{len(request['messages'])} messages"))
    steps = "x: {tool: agent.b, each: [1, 2, 3], with: {message: Go., thread: t}}"
    helper = "{kind: Agent, name: b, grants: [{allow: t.send, approval: required}]}"
    async with project.applied(one_skill(steps, others=helper)) as platform:
        run = await platform.run("a", skill="s")
        assert run.status == "waiting"
        assert (await platform.waits.decide(run.id, "approve")).output == ["3 messages", "5 messages", "7 messages"]


async def test_a_failure_beside_a_waiting_sub_agent_ends_it_until_the_run_is_resumed(project, model):
    model.call(("t_send", {}))
    model.say("Done.")
    steps = f"{CALL}\ny: {{tool: fs.read, with: {{path: later.txt}}}}"
    helper = "{kind: Agent, name: b, grants: [{allow: t.send, approval: required}]}"
    async with project.applied(one_skill(steps, agent="workspace: work", others=helper)) as platform:
        run = await platform.run("a", skill="s")
        assert ([it.status for it in await platform.runs.list()], run.error[:8]) == (
            ["cancelled", "failed"],
            "step 'y'",
        )
        project.write("work/later.txt", "here")
        assert (await platform.waits.resume(run.id)).status == "waiting"
        assert (await platform.waits.decide(run.id, "approve")).output == {"x": "Done.", "y": "here"}
