"""No run is left between the server, Temporal and a worker."""

import asyncio
import threading

import pytest

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.models import Quote, Usage
from tests.support.engines import on_temporal
from tests.support.engines import project as project
from tests.support.harnesses import Relay
from tests.support.sandbox import PATIENCE, eventually, wait_for
from tests.support.scripted_model import text
from tests.support.skills import one_skill

pytestmark = on_temporal

TOOLS = """
    @tool(effect="read")
    async def look() -> None:
        log("look")
        while not (HERE / "go").exists():
            await asyncio.sleep(0.005)

    @tool
    async def send(to: str) -> None:
        log(to)
"""


async def apply(platform, project, manifests):
    project.tools(TOOLS)
    project.manifests(manifests)
    await platform.apply(await platform.plan())


async def statuses(platform, runs):
    async with asyncio.timeout(PATIENCE):
        return [(await platform.runs.finish(run.id)).status for run in runs]


async def test_a_worker_that_reaches_temporal_but_not_the_server_keeps_no_run(project, caplog):
    async with project.open(workers=0) as platform, Relay(int(project.url.rpartition(":")[2])) as relay:
        await apply(platform, project, one_skill("x: {tool: t.look}"))
        async with project.worker(url=relay.url):
            runs = [await platform.runs.start("a", skill="s")]
            await eventually(lambda: project.ledger)
            relay.cut()
            runs += [await platform.runs.start("a", skill="s") for _ in range(3)]
            project.write("go", "")
            try:
                async with project.worker():
                    assert await statuses(platform, runs) == ["succeeded"] * 4
            finally:
                relay.is_open = True
            assert await statuses(platform, [await platform.runs.start("a", skill="s")]) == ["succeeded"]
    assert "Traceback" not in caplog.text


async def test_a_full_worker_makes_room_for_the_run_whose_turn_its_own_are_waiting_for(project):
    async with project.open(workers=0) as platform:
        await apply(
            platform, project, one_skill("x: {tool: time.sleep, with: {duration: 0.2s}}", agent="concurrency: 1")
        )
        runs = [await platform.runs.start("a", skill="s") for _ in range(4)]
        async with project.worker(concurrency=1):
            assert await statuses(platform, runs) == ["succeeded"] * 4


def test_a_new_server_keeps_the_thread_of_a_run_that_is_on_a_worker_and_has_no_seat(project):
    steps = """
        one: {tool: t.look}
        nap: {tool: time.sleep, with: {duration: "{{ inputs.nap }}"}, after: one}
        two: {tool: t.send, with: {to: "{{ inputs.v }}"}, after: nap}
    """

    def apply_with(concurrency):
        inputs = "inputs: {v: string, nap: number}"
        project.manifests(one_skill(steps, skill=inputs, agent=f"concurrency: {concurrency}"))
        project.cli("apply", "--yes")

    def start(thread, name, nap):
        body = {"agent": "a", "skill": "s", "thread": thread, "inputs": {"v": name, "nap": nap}}
        return server.api.post("/api/v1/runs", json=body).json()["id"]

    project.tools(TOOLS)
    apply_with(2)
    server = project.serve()
    runs = [start("other", "other", 0), start("t", "first", 3), start("t", "second", 0)]
    wait_for(lambda: len(project.ledger) == 2)
    apply_with(1)
    server.kill()
    server = project.serve()
    project.write("go", "")
    assert [server.ended(run)["status"] for run in runs] == ["succeeded"] * 3
    assert project.ledger[-3:] == ["first", "look", "second"]


async def test_the_servers_own_model_calls_wait_for_those_of_its_workers(project, model):
    answer = threading.Event()
    model.respond(lambda _: answer.wait(PATIENCE) and text("Hello."))
    async with project.applied("{kind: Agent, name: a}") as platform:
        run, made = await platform.runs.start("a", "Hi"), []
        await eventually(lambda: model.requests)

        async def call():
            made.append(answer.is_set())
            return None, Usage()

        aside = asyncio.create_task(platform.core.background("a").spend("m", Quote(1, 1, 0, 0), call))
        await asyncio.wait([aside], timeout=0.5)
        answer.set()
        await aside
        assert (await statuses(platform, [run]), made) == (["succeeded"], [True])


async def test_a_worker_in_another_namespace_than_its_server_says_so(project):
    async with project.open(workers=0):
        project.engine = project.engine.replace("?", "/other?")
        with pytest.raises(InvalidInput, match="in the namespace 'default', not in 'other'"):
            async with project.worker() as working:
                await asyncio.wait([working], timeout=PATIENCE)
