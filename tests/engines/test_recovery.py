"""Real processes, really killed."""

import signal

import pytest

from tests.support.cluster import Cluster
from tests.support.engines import on_one_machine, staff
from tests.support.sandbox import wait_for
from tests.support.scripted_model import calls
from tests.support.skills import one_skill, tool_results

TOOLS = """
    import datetime

    async def held():
        while not (HERE / "go").exists():
            await asyncio.sleep(0.005)

    @tool
    async def send(to: str = "x") -> str:
        log(f"send {to}")
        return to

    @tool(effect="read")
    async def slow(name: str = "slow") -> str:
        log(name)
        await held()
        return "old code"

    @tool
    async def slow_write() -> str:
        log("slow")
        await held()
        return "written"

    @tool(effect="read")
    def odd():
        return {"day": datetime.date(2030, 1, 2), "pair": (1, 2), 3: float("nan")}

    @tool(effect="read")
    async def die() -> None:
        log("die")
        await asyncio.sleep(0.05)
        os._exit(1)
"""


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


def apply(project, manifests):
    project.manifests(manifests)
    project.cli("apply", "--yes")


def killed(project, *task, ready=lambda ledger: "slow" in ledger):
    """Start a run, kill the process that executes it when the ledger is so, and return the run's id."""
    server = staff(project)
    command = project.spawn("run", "a", *task)
    wait_for(lambda: ready(project.ledger))
    for process in (command, *(server.workers if server else ())):
        process.kill()
        process.wait()
    project.write("go", "")
    [run] = [run for run in project.cli("runs", "--json").json if not run["parent"]]
    assert server or run["interrupted"]
    return run["id"]


def resumed(project, run_id):
    """By the command on one machine, and on a cluster by the next worker that comes."""
    if isinstance(project, Cluster):
        project.spawn_worker()
        return project.server.ended(run_id)
    return project.cli("resume", run_id, "--json", code=None).json


def test_calls_with_the_same_arguments_are_each_made_once(project):
    steps = """
        before: {tool: t.send, each: [x, x, x], with: {to: "{{ item }}"}}
        pause: {tool: t.slow, after: before}
        again: {tool: t.send, after: pause}
    """
    apply(project, one_skill(steps))
    run = resumed(project, killed(project, "--skill", "s"))
    assert project.ledger == ["send x"] * 3 + ["slow", "slow", "send x"]
    assert run["usage"]["tool_calls"] == 5


def test_a_step_sees_the_same_json_with_or_without_a_crash(project):
    apply(project, one_skill("x: {tool: t.odd}\npause: {tool: t.slow, after: x}", skill="""output: "{{ steps.x }}" """))
    run = resumed(project, killed(project, "--skill", "s"))
    assert run["output"] == {"day": "2030-01-02", "pair": [1, 2], "3": None}
    assert project.cli("run", "a", "--skill", "s", "--json").json["output"] == run["output"]


def test_a_model_turn_is_not_asked_again_and_each_call_gets_one_result(project, model):
    thinking = {"reasoning_content": "Both at once."}
    model.queue(calls(("t_send", {}), ("t_slow", {}), fields=thinking))
    model.say("Done.")
    apply(project, one_skill("x: {value: 1}"))

    def send_is_recorded(ledger):
        return "slow" in ledger and project.cli("timeline", "--type", "tool.finished", "--json").json

    assert resumed(project, killed(project, "Go.", ready=send_is_recorded))["output"] == "Done."
    assert (project.ledger.count("send x"), len(model.requests)) == (1, 2)
    assert tool_results(model.requests[1]) == ["x", "old code"]
    assert model.requests[1]["messages"][1].items() >= thinking.items()


def test_a_sub_agent_resumes_where_it_was(project, model):
    model.call(("t_send", {}))
    model.call(("t_slow", {}))
    model.say("Done.")
    helper = "{kind: Agent, name: b, grants: [{allow: 't.*'}]}"
    apply(project, one_skill("x: {tool: agent.b, with: {message: Go.}}", others=helper))
    run = resumed(project, killed(project, "--skill", "s"))
    assert (run["output"], project.ledger) == ("Done.", ["send x", "slow", "slow"])
    assert (run["usage"]["model_calls"], len(model.requests)) == (3, 3)
    assert [run["status"] for run in project.cli("runs", "--json").json] == ["succeeded"] * 2


def test_a_server_ends_a_run_on_the_revision_and_code_that_it_began_with(project):
    apply(project, one_skill("one: {tool: t.send}\ntwo: {tool: t.slow, after: one}"))
    run_id = killed(project, "--skill", "s")
    project.tools(TOOLS.replace("old code", "new code"))
    apply(project, "{kind: Agent, name: a, grants: [{allow: 't.*'}]}")
    run = resumed(project, run_id) if isinstance(project, Cluster) else project.serve().ended(run_id)
    assert (run["output"], run["revision"], project.ledger.count("send x")) == ("old code", 1, 1)


@pytest.mark.parametrize(("flag", "calls_made"), [("--skip", 1), ("--retry", 2)])
def test_a_write_that_was_under_way_is_not_repeated_unless_a_person_says_so(project, flag, calls_made):
    apply(project, one_skill("x: {tool: t.slow_write, retry: {attempts: 3}}"))
    run_id = killed(project, "--skill", "s")
    assert "may or may not have taken effect" in resumed(project, run_id)["waits"][0]["reason"]
    project.cli("resume", run_id, flag)
    assert project.ledger == ["slow"] * calls_made


@on_one_machine
def test_a_tool_that_kills_the_process_fails_its_run_and_no_other(project):
    victim = "{kind: Skill, name: innocent, steps: {x: {tool: t.slow}}}"
    apply(project, one_skill("x: {tool: t.die}", others=victim))
    server = project.serve()
    for skill in ("innocent", "innocent", "s"):
        server.api.post("/api/v1/runs", json={"agent": "a", "skill": skill})
    server.process.wait()
    assert project.spawn("serve", "--port", 0).wait() == 1  # its neighbours have now died twice too
    project.write("go", "")
    for _ in range(2):
        assert project.spawn("serve", "--port", 0).wait() == 1
    server = project.serve()
    runs = [server.ended(run["id"]) for run in server.api.get("/api/v1/runs").json()]
    assert [run["status"] for run in runs] == ["failed", "succeeded", "succeeded"]
    assert "died 4 times while t.die was running" in runs[0]["error"]


@on_one_machine
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_lets_the_write_under_way_end_and_leaves_the_run_resumable(project, number):
    apply(project, one_skill("one: {tool: t.slow_write}\ntwo: {tool: t.send, after: one}"))
    process = project.spawn("run", "a", "--skill", "s")
    wait_for(lambda: project.ledger)
    process.send_signal(number)
    while "Letting the calls under way finish" not in process.stderr.readline():
        assert process.poll() is None
    project.write("go", "")
    assert "platform resume" in process.communicate()[1]
    [run] = project.cli("runs", "--json").json
    assert (process.returncode, run["status"], project.ledger) == (130, "queued", ["slow"])
    project.cli("resume", run["id"])
    assert project.ledger == ["slow", "send x"]


def test_sigterm_drains_a_server_and_the_next_one_goes_on(project):
    apply(project, one_skill("one: {tool: t.slow_write}\ntwo: {tool: t.send, after: one}"))
    server = project.serve()
    ids = [server.api.post("/api/v1/runs", json={"agent": "a", "skill": "s"}).json()["id"] for _ in range(5)]
    wait_for(lambda: len(project.ledger) == 5)
    server.process.terminate()
    wait_for(lambda: "stopping" in server.log)
    if isinstance(project, Cluster):
        wait_for(lambda: "the server is stopping" in project.workers[0].log.read_text())
    project.write("go", "")
    assert (server.process.wait(), len(project.ledger)) == (0, 5)
    server = project.serve()
    assert {server.ended(run_id)["status"] for run_id in ids} == {"succeeded"}
    assert project.ledger == ["slow"] * 5 + ["send x"] * 5


@on_one_machine
def test_a_living_run_is_left_to_its_owner_and_can_be_cancelled_from_outside(project):
    apply(project, one_skill("x: {tool: t.slow}"))
    process = project.spawn("run", "a", "--skill", "s")
    wait_for(lambda: project.ledger)
    server = project.serve()
    [run] = server.api.get("/api/v1/runs").json()
    assert project.cli("cancel", run["id"], "--json").json["status"] == "cancelled"
    assert (process.wait(), project.ledger) == (1, ["slow"])


def test_a_detached_run_goes_on_by_itself_and_a_rerun_uses_the_new_revision(project):
    apply(project, one_skill("x: {tool: t.send, with: {to: '{{ inputs.to }}'}}", skill="inputs: {to: string}"))
    staff(project)
    run_id = project.cli("run", "a", "--skill", "s", "--input", "to=ada", "--detach").stdout.strip()
    wait_for(lambda: project.cli("runs", "--json").json[0]["status"] == "succeeded")
    apply(project, one_skill("x: {tool: t.send, with: {to: '{{ inputs.to }}!'}}", skill="inputs: {to: string}"))
    again = project.cli("rerun", run_id, "--json").json
    assert (again["revision"], again["id"] != run_id, project.ledger) == (2, True, ["send ada", "send ada!"])


@on_one_machine
def test_code_that_kills_the_process_as_it_loads_fails_its_run(project):
    project.tools(TOOLS + "\n    if (HERE / 'armed').exists(): os._exit(9)")
    apply(project, one_skill("x: {tool: t.send}"))
    project.write("armed", "")
    project.cli("run", "a", "--skill", "s", code=9)
    [run] = project.cli("runs", "--json").json
    for _ in range(3):
        project.cli("resume", run["id"], code=9)
    assert "died 4 times while the code of t.send was loading" in project.cli("resume", run["id"], code=1).stderr


def test_time_worked_before_a_crash_still_counts(project):
    project.tools(TOOLS + "\n    @tool\n    async def work(seconds: float): await asyncio.sleep(seconds)")
    steps = """
        one: {tool: t.work, with: {seconds: 1}}
        two: {tool: t.slow, after: one}
        three: {tool: t.work, with: {seconds: 3.1}, after: two, on_unknown: fail}
    """
    apply(project, one_skill(steps, agent="budget: {time: 4s}"))
    assert "budget of 4s" in resumed(project, killed(project, "--skill", "s"))["error"]
