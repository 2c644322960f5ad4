"""What Temporal is told, and how it is reached."""

import asyncio
import os
from pathlib import Path

import grpc
import pytest
from temporalio.client import Client, WorkflowHistory
from temporalio.worker import Replayer

from agentsd import Platform
from agentsd.contracts.errors import InvalidInput
from agentsd.engines.temporal.address import Address
from agentsd.engines.temporal.probe import explain
from agentsd.engines.temporal.workflow import RunWorkflow
from tests.support.certificates import self_signed
from tests.support.chaos import steady_port
from tests.support.engines import on_temporal
from tests.support.engines import project as project
from tests.support.sandbox import eventually
from tests.support.skills import one_skill

RECORDED = Path(__file__).with_name("history.json")
TOOLS = """
    @tool
    def big(ctx: ToolContext, text: str) -> str:
        return f"{text} {ctx.secret('SHOP_KEY')}" + "x" * 30_000_000

    @tool
    async def same(number: int) -> int:
        return number
"""


async def history_of(temporal, run_id, namespace="default"):
    handle = (await Client.connect(temporal.target, namespace=namespace)).get_workflow_handle(run_id)
    await handle.result()
    return await handle.fetch_history()


@on_temporal
async def test_no_secret_input_or_result_enters_the_history_which_stays_short_and_replays(project, temporal):
    project.tools(TOOLS)
    project.write("agents.d/toolset.yaml", "{kind: Toolset, name: t, python: tools/t.py, secrets: [SHOP_KEY]}")
    steps = """
        big: {tool: t.big, with: {text: "{{ inputs.v }}"}}
        wide: {tool: t.same, each: "{{ range(3000) }}", with: {number: "{{ item }}"}, concurrency: 1000}
        long:
          tool: t.same
          with: {number: "{{ (previous or 0) + 1 }}"}
          repeat: {until: "{{ result == 100 }}", max: 100}
    """
    output = """inputs: {v: string}\noutput: ["{{ steps.big[:22] }}", "{{ steps.wide | sum }}", "{{ steps.long }}"]"""
    project.manifests(one_skill(steps, skill=output, agent="budget: {steps: 5000}"))
    async with project.open(workers=0) as platform:
        await platform.apply(await platform.plan())
        project.spawn_worker(env={"SHOP_KEY": "marker-of-a-secret"})
        run = await platform.run("a", skill="s", inputs={"v": "marker-input"})
        assert run.output == ["marker-input [secret]x", sum(range(3000)), 100]
        history = await history_of(temporal, run.id)
    stored = b"".join(event.SerializeToString() for event in history.events)
    assert (run.id.encode() in stored, b"marker" in stored, len(stored) < 5000) == (True, False, True)
    await Replayer(workflows=[RunWorkflow]).replay_workflow(history)


async def test_the_recorded_history_replays_and_one_that_was_altered_does_not():
    replayer, recorded = Replayer(workflows=[RunWorkflow]), RECORDED.read_text()
    await replayer.replay_workflow(WorkflowHistory.from_json("run", recorded))
    with pytest.raises(Exception, match=r"(?i)nondeterminism"):
        await replayer.replay_workflow(WorkflowHistory.from_json("run", recorded.replace("agentsd.execute", "other")))


@on_temporal
async def test_a_run_whose_workflow_was_terminated_is_offered_again(project, temporal):
    project.manifests(one_skill("x: {value: 1}"))
    async with project.open(workers=0) as platform:
        await platform.apply(await platform.plan())
        run = await platform.runs.start("a", skill="s")
        handle = (await Client.connect(temporal.target)).get_workflow_handle(run.id)

        async def terminated():
            return not isinstance((await asyncio.gather(handle.terminate(), return_exceptions=True))[0], Exception)

        await eventually(terminated)
        async with project.worker():
            assert (await platform.runs.finish(run.id)).output == 1


@on_temporal
async def test_a_namespace_that_is_missing_is_reported_and_runs_wait_for_it(project, temporal):
    project.engine = f"{temporal.url}/later"
    async with project.applied(one_skill("x: {value: 1}")) as platform:
        run = await platform.runs.start("a", skill="s")

        async def down():
            return (await platform.health.report()).down

        assert "later" in (await eventually(down))[0].reason
        await asyncio.to_thread(temporal.command, "operator", "namespace", "create", "--namespace", "later")
        assert (await platform.runs.finish(run.id)).output == 1
        assert (await history_of(temporal, run.id, "later")).events
        assert not await down()


@on_temporal
async def test_the_api_key_and_a_client_certificate_are_sent_over_tls(project, temporal, tmp_path, monkeypatch):
    certificate, key = self_signed()
    keys = set()

    class Gate(grpc.GenericRpcHandler):
        """Passes each call on to Temporal, which has no TLS of its own in development."""

        def service(self, call):
            async def pass_on(request, context):
                keys.add(dict(call.invocation_metadata).get("authorization"))
                try:
                    return await channel.unary_unary(call.method)(request, timeout=context.time_remaining())
                except grpc.aio.AioRpcError as error:
                    await context.abort(error.code(), error.details())

            return grpc.unary_unary_rpc_method_handler(pass_on)

    gate = grpc.aio.server(handlers=[Gate()])
    port = gate.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([(key, certificate)], certificate, True))
    monkeypatch.setenv("TEMPORAL_API_KEY", "a-key-for-temporal")
    monkeypatch.setenv("TEMPORAL_TLS_SERVER_NAME", "server.test")
    for name, content in (("SERVER_CA_CERT", certificate), ("CLIENT_CERT", certificate), ("CLIENT_KEY", key)):
        (tmp_path / name).write_bytes(content)
        monkeypatch.setenv(f"TEMPORAL_TLS_{name}_PATH", str(tmp_path / name))
    project.engine = f"temporal://127.0.0.1:{port}"
    async with grpc.aio.insecure_channel(temporal.target, [("grpc.enable_http_proxy", 0)]) as channel:
        await gate.start()
        try:
            async with project.applied(one_skill("x: {value: 1}")) as platform:
                assert (await platform.run("a", skill="s")).output == 1
        finally:
            await gate.stop(0)
    assert keys == {"Bearer a-key-for-temporal"}


async def test_waiting_for_a_temporal_that_is_down_uses_up_no_descriptors():
    address, counts = Address.of(f"temporal://127.0.0.1:{steady_port()}"), []
    for _ in range(20):
        with pytest.raises(RuntimeError) as refused:
            await address.client("worker", lambda _: None)
        counts.append(len(os.listdir("/dev/fd")))  # noqa: PTH208
    assert (counts[-1] - counts[0] < 10, explain(refused.value)) == (True, "Connection refused")


@pytest.mark.parametrize(
    ("engine", "message"),
    [
        ("temporal", "like temporal://HOST"),
        ("localhost:7233", "like temporal://HOST"),
        ("temporal://host:port", "not valid"),
        ("temporal://me:key@host", "TEMPORAL_API_KEY"),
        ("temporal://host?tls=true", "unknown option"),
        ("temporal://host?takeover=soon", "not valid"),
        ("temporal://host?takeover=1ms", "between 1s and 1h"),
    ],
)
async def test_a_wrong_engine_is_refused_before_anything_is_made(tmp_path, engine, message):
    with pytest.raises(InvalidInput, match=message):
        async with Platform.open(tmp_path, server=True, engine=engine):
            pass
    assert not list(tmp_path.iterdir())


@on_temporal
def test_a_worker_needs_a_server_and_an_admin_token_and_leaves_when_that_is_revoked(project):
    project.manifests(one_skill("x: {value: 1}"))
    project.cli("apply", "--yes")
    assert "--server" in project.cli("worker", "--engine", project.engine, code=1).stderr
    project.serve(workers=0)
    tokens = {
        it: project.cli("tokens", "create", it, "--scope", it, "--json").json["secret"] for it in ("run", "admin")
    }
    workers = [project.spawn_worker(env={"PLATFORM_TOKEN": token}) for token in ("", "wrong", *tokens.values())]
    assert project.cli("run", "a", "--skill", "s").stdout == "1\n"
    project.cli("tokens", "revoke", "admin")
    assert [(it.wait(), "scope `admin`" in it.log.read_text()) for it in workers] == [(1, True)] * 4
