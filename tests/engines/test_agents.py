"""An agent's queue, its hooks, its workspace, and stopping it."""

import asyncio

import pytest

from agentsd.contracts.errors import Conflict
from tests.support.engines import staff
from tests.support.sandbox import eventually, wait_for
from tests.support.skills import one_skill, run_skill

TOOLS = """
    import logging

    @tool
    async def note(text: str) -> None:
        log(text)

    @tool
    async def hold(context: ToolContext) -> None:
        log(f"in {context.user}")
        while not (HERE / "go").exists():
            await asyncio.sleep(0.005)
        await asyncio.sleep(0.02)
        log("out")

    @tool
    def broken() -> None:
        raise ToolError("it broke")

    @tool(effect="read")
    def chatty(context: ToolContext) -> None:
        logging.getLogger(__name__).info("using %s", os.environ["SHOP_API_KEY"])
        logging.getLogger("shop").warning("low stock")
"""
HOOKS = """
    {kind: Skill, name: up, steps: {x: {tool: t.note, with: {text: up}}}}
    ---
    {kind: Skill, name: down, steps: {x: {tool: t.note, with: {text: down}}}}
    ---
    kind: Skill
    name: report
    inputs: {error: string}
    steps:
      x: {tool: t.note, with: {text: "{{ inputs.error }}"}}
      y: {tool: t.broken, after: x}
"""


@pytest.fixture(autouse=True)
def _tools(project):
    project.tools(TOOLS)


async def test_a_full_agent_queues_fairly_between_users_and_holds_up_no_other_agent(project):
    other = "{kind: Agent, name: b, skills: [quick]}\n---\n{kind: Skill, name: quick, steps: {x: {value: 1}}}"
    async with project.applied(one_skill("x: {tool: t.hold}", agent="concurrency: 1", others=other)) as platform:
        runs = [await platform.runs.start("a", skill="s", user=user) for user in "ppppq"]
        assert (await platform.run("b", skill="quick")).output == 1
        assert [run.status for run in await platform.runs.list("a")] == ["queued"] * 4 + ["running"]
        await platform.runs.cancel(runs[2].id)
        project.write("go", "")
        await asyncio.gather(*(platform.runs.finish(run.id) for run in runs))
    assert project.ledger == [line for user in "ppqp" for line in (f"in {user}", "out")]


def test_two_processes_take_turns_on_a_thread(project):
    project.manifests(one_skill("x: {tool: t.hold}"))
    project.cli("apply", "--yes")
    staff(project, workers=2)
    processes = [project.spawn("run", "a", "--skill", "s", "--thread", "t") for _ in range(2)]
    wait_for(lambda: project.ledger and len(project.cli("runs", "--json").json) == 2)
    project.write("go", "")
    assert [process.wait() for process in processes] == [0, 0]
    assert project.ledger == ["in None", "out"] * 2


def test_on_failure_runs_once_with_the_error_even_if_it_fails_itself(project):
    project.manifests(one_skill("x: {tool: t.broken}", agent="on_failure: report", others=HOOKS))
    project.cli("apply", "--yes")
    server = staff(project)
    project.cli("run", "a", "--skill", "s", code=1)
    if server:  # a command sees its hook through, and a server goes on
        wait_for(lambda: len(project.cli("runs", "--failed", "--json").json) == 2)
    assert project.ledger == ["step 'x': it broke"]
    assert [run["hook"] for run in project.cli("runs", "--failed", "--json").json] == ["on_failure", None]


def test_on_start_and_on_stop_follow_the_server_and_the_commands(project):
    project.manifests(one_skill("x: {value: 1}", agent="on_start: up\non_stop: down", others=HOOKS))
    project.cli("apply", "--yes")
    server = project.serve()
    wait_for(lambda: project.ledger == ["up"])
    project.cli("restart", "a")
    assert project.ledger == ["up", "down", "up"]
    assert (server.stop(), project.ledger) == (0, ["up", "down", "up", "down"])


async def test_a_hook_is_not_offered_to_the_model(project, model):
    model.say("Hi.")
    manifests = one_skill("x: {value: 1}", agent="on_stop: down", grants="[{allow: t.note}]", others=HOOKS)
    async with project.applied(manifests) as platform:
        await platform.run("a", "Hi.")
    assert [tool["function"]["name"] for tool in model.requests[0]["tools"]] == ["skill_s", "t_note"]


def test_stopping_pauses_runs_between_calls_and_keeps_deliveries_until_the_start(project):
    hook = "{kind: Trigger, name: h, webhook: {verify: none}, agent: a, skill: s}"
    project.manifests(one_skill("x: {tool: t.hold}\ny: {tool: t.note, with: {text: done}, after: x}", others=hook))
    project.cli("apply", "--yes")
    server = project.serve()
    first = server.anonymous.post("/hooks/h").json()["run"]
    wait_for(lambda: project.ledger)
    project.cli("stop", "a")
    second = server.anonymous.post("/hooks/h").json()["run"]
    project.write("go", "")
    wait_for(lambda: [run["status"] for run in server.api.get("/api/v1/runs").json()] == ["queued"] * 2)
    assert "is stopped" in project.cli("run", "a", "--skill", "s", code=1).stderr
    server.stop()
    server = project.serve()
    assert project.ledger == ["in None", "out"]
    project.cli("start", "a")
    assert [server.ended(run)["status"] for run in (first, second)] == ["succeeded"] * 2
    assert project.ledger.count("done") == project.ledger.count("out") == 2


async def test_a_stopped_agent_cannot_be_called_or_resumed(project):
    steps = "x: {tool: agent.b, with: {message: Hi}}"
    async with project.applied(one_skill(steps, others="{kind: Agent, name: b}")) as platform:
        await platform.agents.stop("b")
        run = await platform.run("a", skill="s")
        assert "it is stopped" in run.error
        await platform.agents.stop("a")
        with pytest.raises(Conflict, match="platform start a"):
            await platform.waits.resume(run.id)


@pytest.mark.parametrize(("per_run", "second_sees_it"), [("true", False), ("false", True)])
async def test_a_workspace_per_run_starts_empty(project, per_run, second_sees_it):
    steps = "seen: {tool: fs.exists, with: {path: x}}\nx: {tool: fs.write, with: {path: x, content: ''}, after: seen}"
    parts = {"agent": f"workspace_per_run: {per_run}", "skill": "output: '{{ steps.seen }}'"}
    assert [(await run_skill(project, steps, **parts)).output for _ in range(2)] == [False, second_sees_it]


async def test_a_tools_logging_joins_the_timeline_without_secrets(project, monkeypatch, caplog):
    monkeypatch.setenv("SHOP_API_KEY", "marker-0123456789")
    async with project.applied(one_skill("x: {tool: t.chatty}")) as platform:
        run = await platform.run("a", skill="s")
        lines = await eventually(lambda: platform.runs.timeline(run=run.id, types=["log"]))
    assert [(line.data["level"], line.payload) for line in lines] == [
        ("info", "using [secret]"),
        ("warning", "low stock"),
    ]
    assert "marker" not in caplog.text


async def test_a_sleeping_run_leaves_its_place_to_another(project):
    steps = "x: {tool: time.sleep, with: {duration: '{{ inputs.v }}'}}"
    async with project.applied(one_skill(steps, skill="inputs: {v: number}", agent="concurrency: 1")) as platform:
        sleeper = await platform.runs.start("a", skill="s", inputs={"v": 50})
        assert (await platform.run("a", skill="s", inputs={"v": 0.01})).status == "succeeded"
        assert (await platform.runs.cancel(sleeper.id)).status == "cancelled"


def test_a_new_turn_does_not_overtake_those_that_a_server_takes_over(project):
    steps = "x: {tool: t.note, with: {text: '{{ inputs.v }}'}}"

    async def queue():
        async with project.applied(one_skill(steps, skill="inputs: {v: string}")) as platform:
            for number in range(30):
                await platform.runs.start("a", skill="s", inputs={"v": str(number)}, thread="t", detached=True)

    asyncio.run(queue())
    body = {"agent": "a", "skill": "s", "inputs": {"v": "30"}, "thread": "t", "wait": True}
    project.serve().api.post("/api/v1/runs", json=body)
    assert project.ledger == list(map(str, range(31)))
