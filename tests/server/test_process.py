"""`platform serve` as a process, beside other commands."""

import json
import socket

import pytest

from agentsd.server.serve import listen
from tests.support.sandbox import PATIENCE, wait_for

MANIFESTS = """
    {kind: Agent, name: a, skills: [s], grants: [{allow: t.*}]}
    ---
    {kind: Skill, name: s, steps: STEPS}
"""
TOOLS = """
    @tool
    async def hold():
        log("hold")
        while not (HERE / "go").exists():
            await asyncio.sleep(0.01)

    @tool
    def pid():
        log("pid")
        return os.getpid()
"""
RUN = {"agent": "a", "skill": "s"}


def apply(project, steps):
    project.tools(TOOLS)
    project.manifests(MANIFESTS.replace("STEPS", steps))
    project.cli("apply", "--yes")


def test_each_apply_takes_effect_and_the_server_executes_the_runs_of_commands(project):
    project.manifests("{kind: Agent, name: a}")
    server = project.serve()
    assert "platform apply" in server.api.post("/api/v1/runs", json=RUN).json()["error"]["message"]

    apply(project, "{x: {value: old}}")
    assert server.api.post("/api/v1/runs", json=RUN | {"wait": True}).json()["output"] == "old"
    apply(project, "{x: {tool: t.pid}}")
    assert project.cli("run", "a", "--skill", "s", "--json").json["output"] == server.process.pid

    assert "already running" in project.cli("serve", "--port", 0, code=1).stderr
    assert server.stop() == 0
    assert [run["revision"] for run in project.cli("runs", "--json").json] == [2, 1]


def test_sigterm_lets_the_call_finish_and_the_next_start_ends_the_run(project):
    apply(project, "{first: {tool: t.hold}, second: {tool: t.pid, after: [first]}}")
    server = project.serve()
    run = server.api.post("/api/v1/runs", json=RUN).json()
    wait_for(lambda: project.ledger)
    with server.api.stream("GET", f"/api/v1/runs/{run['id']}/events") as events:
        server.process.terminate()
        wait_for(lambda: "stopping" in server.log)
        project.write("go", "")
        assert b"run.succeeded" not in events.read()
    assert server.process.wait(PATIENCE) == 0
    assert "Traceback" not in server.log
    assert project.ledger == ["hold"]

    assert project.serve().ended(run["id"])["status"] == "succeeded"
    assert project.ledger == ["hold", "pid"]


def test_commands_work_while_a_server_starts_and_stops(project):
    apply(project, "{x: {tool: t.pid}}")

    def some_runs():
        return [project.spawn("run", "a", "--skill", "s", "--json") for _ in range(2)]

    commands = some_runs()
    server = project.serve()
    commands += some_runs()
    wait_for(lambda: len(project.ledger) > 2)
    assert server.stop() == 0
    for command in commands:
        output, errors = command.communicate(timeout=PATIENCE)
        assert command.returncode == 0, errors
        assert json.loads(output)["status"] == "succeeded"
    assert len(project.ledger) == 4


def test_the_token_may_come_from_the_environment(project):
    project.manifests("{kind: Agent, name: a}")
    server = project.serve(env={"PLATFORM_TOKEN": "from-the-environment"})
    assert server.anonymous.get("/api/v1/runs").status_code == 401
    assert server.anonymous.get("/api/v1/runs", headers={"authorization": "Bearer from-the-environment"}).json() == []
    assert server.url.startswith("http://127.0.0.1:")


@pytest.mark.parametrize(("host", "complaint"), [("127.0.0.1", "already in use"), ("", "--host is empty")])
def test_an_address_that_cannot_be_used_is_explained(project, host, complaint):
    project.manifests("{kind: Agent, name: a}")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert complaint in project.cli("serve", "--host", host, "--port", taken.getsockname()[1], code=1).stderr


def test_a_connection_sends_a_small_answer_at_once():
    with listen("127.0.0.1", 0) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        with accepted:
            assert accepted.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)
