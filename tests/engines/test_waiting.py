import asyncio

import pytest

from agentsd.contracts.errors import Conflict, InvalidInput
from tests.support.engines import staff
from tests.support.sandbox import eventually, wait_for
from tests.support.skills import event_types, one_skill, run_skill, tool_results

TOOLS = """
    @tool
    async def send(to: str, urgent: bool = False, fail_times: int = 0) -> str:
        if log(f"send {to}") <= fail_times:
            raise ToolError("the line is busy")
        return to

    @tool(effect="read")
    async def hold(name: str = "go") -> None:
        while not (HERE / name).exists():
            await asyncio.sleep(0.005)

    @tool(effect="read")
    async def broken() -> None:
        await asyncio.sleep(0.02)
        raise ToolError("broken")

    @tool
    async def slow_write(context: ToolContext) -> str:
        if log(context.idempotency_key) == 1:
            await asyncio.sleep(60)
        return "written"

    @tool
    def lose_connection() -> None:
        log("sent")
        raise ConnectionResetError
"""
APPROVED = "[{allow: '*'}, {allow: t.send, approval: required}]"
SEND = "x: {tool: t.send, with: {to: ada}}"


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


async def test_an_approval_shows_the_exact_call_holds_no_task_and_survives_a_restart(project):
    async with project.applied(one_skill(SEND, grants=APPROVED)) as platform:
        run = await platform.run("a", skill="s")
        assert (run.status, platform.core.engine.active, project.ledger) == ("waiting", {}, [])
    async with project.open() as platform:
        [wait] = await platform.waits.list()
        assert (wait.run, wait.tool, wait.arguments) == (
            run.id,
            "t.send",
            {"to": "ada", "urgent": False, "fail_times": 0},
        )
        assert (await platform.waits.decide(run.id, "approve", by="grace")).output == "ada"
        [answered] = await platform.runs.timeline(types=["wait.answered"])
        assert answered.data["by"] == "grace"
        assert await platform.waits.list() == []
        with pytest.raises(Conflict, match="not waiting"):
            await platform.waits.decide(run.id, "approve")
    assert project.ledger == ["send ada"]


async def test_a_rejection_fails_a_step_and_goes_back_to_a_model(project, model):
    model.call(("t_send", {"to": "ada"}))
    model.say("I could not.")
    async with project.applied(one_skill(SEND, grants=APPROVED)) as platform:
        for task, status in (({"skill": "s"}, "failed"), ({"message": "Send it."}, "succeeded")):
            run = await platform.run("a", **task)
            assert (await platform.waits.decide(run.id, "reject", text="wrong person", by="grace")).status == status
    assert tool_results(model.requests[1]) == ["Error: grace rejected t.send: wrong person"]
    assert (project.ledger, len(model.requests)) == ([], 2)


async def test_an_approval_expires(project):
    async with project.applied(
        one_skill(SEND, grants="[{allow: t.send, approval: required, expires: 1s}]")
    ) as platform:
        run = await platform.run("a", skill="s")
        await eventually(lambda: _nothing_waits(platform))
        with pytest.raises(Conflict):
            await platform.waits.decide(run.id, "approve")
        assert "nobody approved t.send within 1s" in (await platform.runs.finish(run.id)).error
    assert project.ledger == []


async def _nothing_waits(platform):
    return not await platform.waits.list()


async def test_an_approved_call_still_needs_the_current_grants(project):
    async with project.applied(one_skill(SEND, grants=APPROVED)) as platform:
        run = await platform.run("a", skill="s")
        project.manifests(one_skill("x: {value: 1}", grants="[]"))
        await platform.apply(await platform.plan())
        assert "not granted it as of revision 2" in (await platform.waits.decide(run.id, "approve")).error
    assert project.ledger == []


async def test_an_approved_path_that_now_leads_elsewhere_is_denied(project):
    project.write("work/secret.txt", "kept")
    steps = "x: {tool: fs.write, with: {path: notes.txt, content: new}}"
    manifests = one_skill(steps, agent="workspace: work", grants="[{allow: fs.write, approval: required}]")
    async with project.applied(manifests) as platform:
        run = await platform.run("a", skill="s")
        (project.root / "work/notes.txt").symlink_to("secret.txt")
        assert "no longer lead" in (await platform.waits.decide(run.id, "approve")).error
    assert (project.root / "work/secret.txt").read_text() == "kept"


async def test_a_retry_needs_no_second_approval_and_a_timeout_does_not_count_the_wait(project):
    steps = """
        x: {tool: t.send, with: {to: ada, fail_times: 1}, timeout: 500ms, retry: {attempts: 2, backoff: 0}}
        other: {tool: t.hold}
    """
    async with project.applied(one_skill(steps, grants=APPROVED)) as platform:
        run = await platform.runs.start("a", skill="s")
        await eventually(platform.waits.list)
        await asyncio.sleep(0.6)
        deciding = asyncio.create_task(platform.waits.decide(run.id, "approve"))
        await eventually(lambda: len(project.ledger) == 2)  # while the other branch is still working
        project.write("go", "")
        assert (await deciding).status == "succeeded"
        assert await event_types(platform, run, "run.waiting") == []


async def test_several_pending_calls_are_decided_one_by_one_or_all(project):
    steps = """x: {tool: t.send, each: [a, b, c], with: {to: "{{ item }}"}, on_error: continue}"""
    async with project.applied(one_skill(steps, grants=APPROVED)) as platform:
        run = await platform.run("a", skill="s")
        with pytest.raises(InvalidInput, match="--call"):
            await platform.waits.decide(run.id, "approve")
        run = await platform.waits.decide(run.id, "reject", call=run.waits[1].id)
        assert (run.status, [wait.arguments["to"] for wait in run.waits]) == ("waiting", ["a", "c"])
        assert (await platform.waits.decide(run.id, "approve", every=True)).output == ["a", None, "c"]


async def test_a_failure_elsewhere_withdraws_a_pending_approval_until_the_run_is_resumed(project):
    async with project.applied(one_skill(f"{SEND}\ny: {{tool: t.broken}}", grants=APPROVED)) as platform:
        run = await platform.run("a", skill="s")
        assert (run.error, await platform.waits.list()) == ("step 'y': broken", [])
        await platform.waits.resume(run.id)
        assert await event_types(platform, run, "wait.started") == ["wait.started"] * 2


async def test_a_question_takes_only_one_of_its_choices(project):
    async with project.applied(
        one_skill("x: {tool: human.ask, with: {question: Which, choices: [red, blue]}}")
    ) as platform:
        run = await platform.run("a", skill="s")
        with pytest.raises(InvalidInput, match="'red' or 'blue'"):
            await platform.waits.decide(run.id, "answer", text="green")
        assert (await platform.waits.decide(run.id, "answer", text="blue")).output == "blue"


async def test_a_brief_sleep_is_waited_out_and_costs_none_of_the_time_budget(project):
    steps = "nap: {tool: time.sleep, with: {duration: 1.2s}}\nx: {tool: memory.keys, after: nap}"
    assert (await run_skill(project, steps, agent="budget: {time: 1s}")).status == "succeeded"


async def test_a_long_sleep_leaves_memory_and_can_be_cancelled(project):
    async with project.applied(one_skill("x: {tool: time.sleep, with: {duration: 2h}}")) as platform:
        run = await platform.run("a", skill="s")
        assert (run.status, platform.core.engine.active) == ("waiting", {})
        assert round((run.waits[0].until - run.created_at).total_seconds() / 60) == 120
        assert (await platform.runs.cancel(run.id)).waits == []
        with pytest.raises(Conflict, match="was cancelled"):
            await platform.waits.resume(run.id)


async def test_a_timeout_ends_a_sleep(project):
    run = await run_skill(project, "x: {tool: time.sleep, with: {duration: 1h}, timeout: 50ms}")
    assert "timed out" in run.error


def test_a_server_wakes_what_expired_or_was_answered_while_it_was_down_or_up(project):
    steps = f"{SEND}\nq: {{tool: human.ask, with: {{question: Well, expires: 1s}}, on_error: continue}}"
    project.manifests(
        one_skill(steps, grants=APPROVED, skill="""output: ["{{ steps.x }}", "{{ errors.q[0].message }}"]""")
    )
    project.cli("apply", "--yes")
    earlier = staff(project)
    run = project.cli("run", "a", "--skill", "s", "--json", code=3).json
    if earlier:
        earlier.stop()
    server = project.serve()
    wait_for(lambda: [wait["kind"] for wait in server.ended(run["id"])["waits"]] == ["approval"])
    project.cli("approve", run["id"])
    assert server.ended(run["id"])["output"] == ["ada", "nobody answered within 1s"]


SLOW_WRITE = """
    x: {{tool: t.slow_write, timeout: 200ms, retry: {{attempts: 3, backoff: 0}}, {}}}
    reader: {{value: "{{{{ steps.x }}}}"}}
    follower: {{value: ran, after: x}}
"""


@pytest.mark.parametrize(("choice", "reader", "calls"), [("retry", "written", 2), ("skip", None, 1)])
async def test_a_write_that_times_out_waits_for_a_person_whatever_retry_says(project, choice, reader, calls):
    async with project.applied(one_skill(SLOW_WRITE.format(""))) as platform:
        run = await platform.run("a", skill="s", thread="t")
        assert ([wait.kind for wait in run.waits], len(project.ledger)) == (["unknown"], 1)
        assert (await platform.waits.resume(run.id)).status == "waiting"
        run = await platform.waits.resume(run.id, **{choice: True})
    assert run.output == {"reader": reader, "follower": "ran"}
    assert project.ledger == project.ledger[:1] * calls  # one idempotency key


async def test_on_unknown_retry_makes_the_call_again(project):
    assert (await run_skill(project, SLOW_WRITE.format("on_unknown: retry"))).output["reader"] == "written"


async def test_on_unknown_fail_is_not_resumed_by_accident(project):
    async with project.applied(one_skill(SLOW_WRITE.format("on_unknown: fail"))) as platform:
        run = await platform.run("a", skill="s")
        assert ("may or may not" in run.error, len(project.ledger)) == (True, 1)
        with pytest.raises(Conflict, match="--retry"):
            await platform.waits.resume(run.id)
        assert (await platform.waits.resume(run.id, retry=True)).status == "succeeded"


async def test_a_lost_connection_holds_up_neither_the_thread_nor_tempts_the_model(project, model):
    model.call(("t_lose_connection", {}))
    model.say("Hello.")
    async with project.applied(one_skill(SEND)) as platform:
        assert (await platform.run("a", "Send it.", thread="t")).status == "waiting"
        assert (await platform.run("a", "Hello?", thread="t")).output == "Hello."
    assert project.ledger == ["sent"]


async def test_a_post_that_times_out_after_the_server_took_it_is_not_repeated(project):
    taken = []

    async def swallow(reader, writer):
        taken.append(await reader.readuntil(b"\r\n\r\n"))
        await reader.read()
        writer.close()

    import aiohttp  # noqa: F401 (so that importing it does not count against the timeout)

    async with await asyncio.start_server(swallow, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        steps = f"x: {{tool: http.post, with: {{url: '{url}'}}, timeout: 1s, retry: {{attempts: 3, backoff: 0}}}}"
        run = await run_skill(project, steps, grants="[{allow: http.post, where: {host: 127.0.0.1}}]")
    assert (run.status, len(taken)) == ("waiting", 1)
