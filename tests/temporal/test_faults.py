"""Workers, the server and Temporal as real processes, which are killed, suspended and cut off."""

import signal
import time
from contextlib import closing

import pytest

from tests.support.cluster import Cluster, Temporal
from tests.support.cluster_chaos import ClusterChaos
from tests.support.engines import on_temporal
from tests.support.engines import project as project
from tests.support.sandbox import wait_for
from tests.support.skills import one_skill

pytestmark = on_temporal

TOOLS = """
    @tool
    async def send(to: str = "x") -> str:
        log(f"send {to}")
        return to

    @tool
    async def hold(name: str = "hold") -> int:
        log(name)
        while not (HERE / "go").exists():
            await asyncio.sleep(0.005)
        log("let go")
        return os.getpid()

    @tool(effect="read")
    async def look() -> int:
        return await hold("look")

    @tool
    async def block() -> None:
        log("block")
        time.sleep(5)

    @tool(effect="read")
    def die() -> None:
        os._exit(1)
"""
HOLD_THEN_SEND = "one: {tool: t.hold}\ntwo: {tool: t.send, after: one}"


def serving(project, manifests, **options):
    project.tools(TOOLS)
    project.manifests(manifests)
    project.cli("apply", "--yes")
    return project.serve(**options)


def start(server, **body):
    return server.api.post("/api/v1/runs", json={"agent": "a", "skill": "s", **body}).json()["id"]


@pytest.mark.timeout(400)
def test_killing_a_worker_the_server_and_temporal_under_load_loses_no_run_and_repeats_no_write(project, tmp_path):
    with (
        Temporal(tmp_path, durable=True) as temporal,
        closing(Cluster(tmp_path / "chaos", temporal, "?takeover=3s")) as cluster,
    ):
        assert ClusterChaos(cluster, temporal, seed=1).run(kills=3)["acknowledged"] > 12


def test_a_write_that_ends_while_the_server_is_down_is_kept_and_no_time_runs_out(project):
    steps = "one: {tool: t.hold, timeout: 4s}\ntwo: {tool: t.send, after: one}"
    server = serving(project, one_skill(steps, agent="budget: {time: 5s}"))
    run_id = start(server)
    wait_for(lambda: project.ledger)
    server.kill()
    assert project.cli("runs", "--json").json[0]["interrupted"]
    time.sleep(5)
    project.write("go", "")
    wait_for(lambda: "let go" in project.ledger)
    assert (project.serve().ended(run_id)["status"], project.ledger) == ("succeeded", ["hold", "let go", "send x"])


@pytest.mark.parametrize("how", ["cancel", "revoke"])
def test_what_was_forbidden_while_the_server_was_down_is_not_done(project, how):
    server = serving(project, one_skill(HOLD_THEN_SEND))
    run_id = start(server)
    wait_for(lambda: project.ledger)
    server.kill()
    project.write("go", "")
    wait_for(lambda: "let go" in project.ledger)
    if how == "cancel":
        project.cli("cancel", run_id)
    else:
        project.manifests(one_skill("x: {value: 1}", grants="[{allow: t.hold}]"))
        project.cli("apply", "--yes")
    server = project.serve()
    assert server.ended(run_id)["status"] == {"cancel": "cancelled", "revoke": "failed"}[how]
    wait_for(lambda: how != "cancel" or "starts afresh" in project.workers[0].log.read_text())
    assert project.ledger == ["hold", "let go"]
    assert "runs are paused" not in project.workers[0].log.read_text()


def test_a_worker_that_wakes_after_its_run_was_taken_over_makes_no_call_and_works_again(project):
    server = serving(project, one_skill("one: {tool: t.look}\ntwo: {tool: t.send, after: one}"))
    run_id, [sleeper] = start(server), project.workers
    wait_for(lambda: project.ledger)
    sleeper.send_signal(signal.SIGSTOP)
    project.write("go", "")
    other = project.spawn_worker()
    assert server.ended(run_id)["status"] == "succeeded"
    sleeper.send_signal(signal.SIGCONT)
    wait_for(lambda: "starts afresh" in sleeper.log.read_text())
    assert project.ledger.count("send x") == 1
    other.terminate()
    assert other.wait() == 0
    assert server.ended(start(server))["status"] == "succeeded"


def test_a_tool_that_blocks_its_worker_for_longer_than_a_lease_is_not_taken_for_dead(project):
    server = serving(project, one_skill("x: {tool: t.block}"), workers=2)
    assert (server.ended(start(server))["status"], project.ledger) == ("succeeded", ["block"])


def test_a_stopped_worker_ends_its_call_and_hands_the_run_on_before_the_threads_next_turn(project):
    steps = "one: {tool: t.hold}\ntwo: {tool: t.send, with: {to: '{{ inputs.v }}'}, after: one}"
    server = serving(project, one_skill(steps, skill="inputs: {v: string}"))
    runs, [first] = [start(server, thread="t", inputs={"v": name}) for name in "ab"], project.workers
    wait_for(lambda: project.ledger)
    first.terminate()
    wait_for(lambda: "Letting the calls" in first.log.read_text())
    project.write("go", "")
    assert (first.wait(), project.ledger) == (0, ["hold", "let go"])
    project.spawn_worker()
    assert [server.ended(run)["status"] for run in runs] == ["succeeded"] * 2
    assert project.ledger == ["hold", "let go", "send a", "hold", "let go", "send b"]


def test_a_new_server_keeps_the_turn_of_a_run_that_a_worker_has(project):
    server = serving(project, one_skill(HOLD_THEN_SEND, agent="concurrency: 1"))
    runs = [start(server), start(server)]
    wait_for(lambda: project.ledger)
    server.kill()
    server = project.serve()
    wait_for(lambda: "is connected" in server.log)
    time.sleep(1)  # the second run would start now
    project.write("go", "")
    assert [server.ended(run)["status"] for run in runs] == ["succeeded"] * 2
    assert project.ledger == ["hold", "let go", "send x"] * 2


def test_a_tool_that_kills_its_workers_fails_its_run_in_the_end(project):
    server = serving(project, one_skill("x: {tool: t.die}"), workers=0)
    run_id = start(server)
    for _ in range(4):
        assert project.spawn_worker().wait() == 1
    project.spawn_worker()
    assert "died 4 times" in server.ended(run_id)["error"]


def test_the_embedded_engine_finishes_what_a_cluster_began(project):
    server = serving(project, one_skill("one: {tool: t.send}\ntwo: {tool: t.look, after: one}"))
    run_id = start(server)
    wait_for(lambda: "look" in project.ledger)
    server.kill()
    server = project.serve("--engine", "embedded", workers=0)
    assert project.workers[0].wait() == 1
    assert "start it with --engine" in project.workers[0].log.read_text()
    project.write("go", "")
    assert (server.ended(run_id)["status"], project.ledger.count("send x")) == ("succeeded", 1)
