"""Which process makes a call, and what crosses between them."""

import asyncio
from contextlib import suppress

from temporalio.client import Client
from temporalio.service import RPCError

from agentsd import tool
from tests.support.authoring import GREETER, PATH, drafting, results
from tests.support.engines import on_temporal
from tests.support.engines import project as project
from tests.support.harnesses import Relay, connected, pin
from tests.support.sandbox import PATIENCE, eventually, wait_for
from tests.support.skills import one_skill, tool_results

pytestmark = on_temporal

WHERE = """
    import os
    from agentsd import ToolContext, tool

    @tool
    def where(ctx: ToolContext) -> str:
        return os.environ.get("PLACE", "server")
"""
NAP = """
    import asyncio
    from agentsd import tool

    @tool(effect="read")
    async def nap() -> None:
        await asyncio.sleep(1)
"""
SEND = """
    @tool
    async def send(to: str = "x") -> str:
        log(to)
        return to
"""


async def apply(platform, project, manifests):
    project.manifests(manifests)
    await platform.apply(await platform.plan())


def test_pinned_toolsets_are_called_on_their_workers_and_a_missing_label_is_reported(project):
    project.write("tools/where.py", WHERE)
    toolsets = [f"{{kind: Toolset, name: {it}, python: tools/where.py, worker: {it}}}" for it in ("gpu", "vpn")]
    steps = """
        a: {tool: gpu.where, each: [1, 2, 3]}
        b: {tool: vpn.where}
        c: {tool: gpu.where, after: b}
    """
    output = """output: ["{{ steps.a }}", "{{ steps.b }}", "{{ steps.c }}"]"""
    project.manifests(one_skill(steps, skill=output, others="\n---\n".join(toolsets)))
    project.cli("apply", "--yes")
    server = project.serve()
    project.spawn_worker("--label", "gpu", env={"PLACE": "gpu"})
    command = project.spawn("run", "a", "--skill", "s")

    def down():
        return [it["reason"] for it in server.api.get("/readyz").json()["down"] if "vpn" in it["name"]]

    assert "platform worker --label vpn" in wait_for(down)[0]
    project.spawn_worker("--label", "vpn", env={"PLACE": "vpn"})
    assert "The run waits, since no worker with the label `vpn`" in command.communicate(timeout=PATIENCE)[1]
    assert project.cli("runs", "--json").json[0]["output"] == [["gpu"] * 3, "vpn", "gpu"]
    wait_for(lambda: not down())


async def test_a_run_that_no_worker_has_taken_can_be_cancelled_with_its_workflow(project, temporal):
    project.tools(SEND)
    async with project.open(workers=0) as platform:
        await apply(platform, project, one_skill("x: {tool: t.send}"))
        run = await platform.runs.start("a", skill="s")
        workflow = (await Client.connect(temporal.target)).get_workflow_handle(run.id)

        async def workflow_is(status):
            with suppress(RPCError):
                return (await workflow.describe()).status.name == status

        await eventually(lambda: workflow_is("RUNNING"))
        assert (await platform.runs.cancel(run.id)).status == "cancelled"
        await eventually(lambda: workflow_is("TERMINATED"))
        async with project.worker():
            assert (await platform.run("a", skill="s")).status == "succeeded"
    assert project.ledger == ["x"]


async def test_an_apply_reaches_a_running_worker_with_its_code(project):
    async with project.open() as platform:
        for word in ("old", "new"):
            project.tools(SEND.replace('"x"', repr(word)))
            await apply(platform, project, one_skill("x: {tool: t.send}"))
            assert (await platform.run("a", skill="s")).output == word


async def test_a_harness_is_reached_through_the_server_and_a_thread_keeps_its_order(project):
    @tool
    async def echo(text: str) -> str:
        return text

    project.tools(SEND)
    steps = """
        a: {tool: t.send, with: {to: "{{ inputs.v }} before"}}
        b: {tool: r.echo, with: {text: "{{ steps.a }} and after"}}
        c: {tool: t.send, with: {to: "{{ steps.b }}"}}
    """
    manifests = one_skill(steps, skill="inputs: {v: string}", others="{kind: Toolset, name: r, remote: {}}")
    async with project.applied(manifests) as platform, connected(platform, project.url, tools=[echo]):
        await pin(platform)
        runs = [await platform.runs.start("a", skill="s", inputs={"v": name}, thread="t") for name in "xy"]
        assert [(await platform.runs.finish(run.id)).status for run in runs] == ["succeeded"] * 2
    assert project.ledger == ["x before", "x before and after", "y before", "y before and after"]


async def test_the_host_drafts_on_the_server_with_no_worker(project, model):
    drafting(model, {PATH: GREETER})
    async with project.open(workers=0) as platform:
        await platform.apply(await platform.plan())
        answer = await platform.host.chat("Make a greeter.")
    assert "Drafted." in str(answer)


async def test_an_agent_that_the_host_calls_is_executed_on_a_worker(project, model):
    project.write("tools/where.py", WHERE)
    manifests = "{kind: Agent, name: a, grants: [{allow: t.*}]}\n---\n{kind: Toolset, name: t, python: tools/where.py}"
    async with project.open(workers=0) as platform:
        await apply(platform, project, manifests)
        project.spawn_worker(env={"PLACE": "worker"})
        model.call(("agent_a", {"message": "Where are you?"}))
        model.call(("t_where", {}))
        model.say("Far away.")
        drafting(model, {PATH: GREETER})
        chat = await platform.host.chat("Ask a, and make a greeter.")
        run = await platform.waits.decide(chat.run.id, "approve")
    assert (run.output, results(model)[0], tool_results(model.requests[2])) == ("Drafted.", "Far away.", ["worker"])
    assert PATH in results(model)[1]


async def test_a_dry_run_reads_on_its_workers_and_changes_nothing(project):
    project.tools(SEND)
    steps = """
        read: {tool: fs.read, with: {path: to.txt}}
        send: {tool: t.send, with: {to: "{{ steps.read }}"}}
        write: {tool: fs.write, with: {path: to.txt, content: nobody}, after: send}
        keep: {tool: memory.set, with: {key: k, value: 1}, after: write}
    """
    async with project.applied(one_skill(steps, agent="workspace: work")) as platform:
        project.write("work/to.txt", "Ada")
        run = await platform.runs.create("a", skill="s", wait=True, dry_run=True)
        left_out = await platform.runs.timeline(run=run.id, types=["tool.previewed"])
        assert await platform.memory.list("a") == []
    assert (run.status, left_out[0].payload, len(left_out)) == ("succeeded", {"to": "Ada"}, 3)
    assert (project.ledger, (project.root / "work/to.txt").read_text()) == ([], "Ada")


async def test_a_steps_timeout_counts_its_time_on_all_the_workers_that_it_moves_between(project):
    project.write("tools/nap.py", NAP)
    toolsets = [f"{{kind: Toolset, name: {it}, python: tools/nap.py, worker: {it}}}" for it in ("gpu", "vpn")]
    inner = "{kind: Skill, name: both, steps: {one: {tool: gpu.nap}, two: {tool: vpn.nap, after: one}}}"
    async with project.open(workers=0) as platform, project.worker("gpu"), project.worker("vpn"):
        others = "\n---\n".join([*toolsets, inner])
        await apply(platform, project, one_skill("x: {tool: skill.both, timeout: 1.9s}", others=others))
        assert "timed out after 1.9s" in (await platform.run("a", skill="s")).error


async def test_text_streams_from_a_worker(project, model):
    model.say("Hello there, Ada.")
    async with project.applied("{kind: Agent, name: a}") as platform:
        run, seen = await platform.runs.start("a", "Hi", stream=True), []
        await platform.runs.finish(run.id, seen.append)
    assert "".join(event.payload for event in seen if event.type == "model.delta") == "Hello there, Ada."


async def test_requests_whose_replies_were_lost_take_effect_once(project):
    project.tools(SEND)
    steps = """
        x:
          tool: t.send
          each: "{{ range(60) }}"
          with: {to: "{{ item | string }}"}
          concurrency: 3
    """
    grants = "[{allow: t.send, limit: 60/day}]"
    async with project.open(workers=0) as platform, Relay(int(project.url.rpartition(":")[2])) as relay:
        await apply(platform, project, one_skill(steps, grants=grants))
        project.url = relay.url
        async with project.worker():
            run = await platform.runs.start("a", skill="s")
            for reached in (1, 15, 30):
                await eventually(lambda reached=reached: len(project.ledger) >= reached)
                relay.swallowed = []
                await asyncio.sleep(0.05)
                relay.cut()
                relay.is_open = True
            assert (await platform.runs.finish(run.id)).status == "succeeded"
            started = await platform.runs.timeline(run=run.id, types=["tool.started"])
    assert (sorted(map(int, project.ledger)), len(started)) == (list(range(60)), 60)


def test_status_and_doctor_tell_of_the_workers_and_leave_their_secrets_to_them(project):
    project.tools(SEND)
    project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [SHOP_KEY]}")
    project.manifests(one_skill("x: {tool: t.send}"))
    project.cli("apply", "--yes")

    def checks(code=0):
        return {it["name"]: it["status"] for it in project.cli("doctor", "--json", code=code).json["checks"]}

    server = project.serve(workers=0)
    assert "Workers      none" in project.cli("status").stdout
    assert checks().items() >= {"workers": "warning", "secrets": "warning"}.items()
    worker = project.spawn_worker()
    [name] = wait_for(lambda: project.cli("status", "--json").json["workers"])
    wait_for(lambda: name in worker.log.read_text())
    assert checks()["workers"] == "ok"
    server.kill()
    assert (project.cli("status", "--json").json["workers"], checks(code=1)["secrets"]) == (None, "failed")
