import json

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from tests.support.protocols import MANIFESTS, bearer, grpc_channel, grpc_client, grpc_port_of, served
from tests.support.sandbox import PATIENCE


async def refusal(call):
    with pytest.raises(grpc.aio.AioRpcError) as raised:
        await call
    return raised.value.code().name


async def test_run_resume_follow_and_stop(project, model):
    async with served(project, with_grpc=True) as server, grpc_client(server.grpc_port) as (agents, messages):
        site, other, boss = [
            {"metadata": tuple(bearer(await server.token(name, scope)).items())}
            for name, scope in (("site", "run"), ("other", "run"), ("boss", "approve"))
        ]
        run = await agents.Run(messages.RunRequest(agent="a", skill="add", inputs_json=f'{{"n": {2**60}}}'), **site)
        assert json.loads(run.output_json)["next"] == 2**60 + 1
        for fields, code in (
            ({"agent": "host", "message": "Hi"}, "NOT_FOUND"),
            ({"agent": "a", "skill": "part"}, "NOT_FOUND"),
            ({"agent": "a", "skill": "add", "inputs_json": "[1"}, "INVALID_ARGUMENT"),
            ({"agent": "a"}, "INVALID_ARGUMENT"),
        ):
            assert await refusal(agents.Run(messages.RunRequest(**fields), **site)) == code

        run = await agents.Run(messages.RunRequest(agent="a", skill="guarded"), **site)
        assert (run.status, run.waits[0].tool) == ("waiting", "memory.set")
        approval = messages.ResumeRequest(run_id=run.id, decision="approve")
        assert await refusal(agents.Resume(approval, **site)) == "PERMISSION_DENIED"
        assert (await agents.Resume(approval, **boss)).text == "kept"
        updates = [it async for it in agents.Follow(messages.FollowRequest(run_id=run.id), **site)]
        assert (updates[1].event.type, updates[-1].run.status) == ("run.queued", "succeeded")

        model.fail(400, "é" * 9000)
        with pytest.raises(grpc.aio.AioRpcError, match="ABORTED") as raised:
            await agents.Run(messages.RunRequest(agent="b", message="Hi"), **site)
        model.say("Better.")
        again = messages.ResumeRequest(run_id=raised.value.trailing_metadata()["run-id"])
        assert (await agents.Resume(again, **boss)).text == "Better."

        model.say("Too late.", delay=PATIENCE)
        stream = agents.Stream(messages.RunRequest(agent="b", message="Hi"), **site)
        which = messages.RunId(run_id=(await stream.read()).run.id)
        for method in (agents.Stop, agents.Get):
            assert await refusal(method(which, **other)) == "PERMISSION_DENIED"
        assert (await agents.Stop(which, **site)).status == "cancelled"
        assert await refusal(agents.Stop(which, **site)) == "FAILED_PRECONDITION"
        stream.cancel()


async def test_the_command_serves_health_refuses_a_taken_port_and_stops_cleanly(project, model):
    async with project.applied(MANIFESTS):
        pass
    server = project.serve("--grpc-port", 0)
    async with grpc_channel(grpc_port_of(server)) as channel:
        for service in ("", "agentsd.v1.Agents"):
            answer = await health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service))
            assert answer.status == answer.SERVING
    assert server.stop() == 0
    assert "Traceback" not in server.log
    taken = project.cli("serve", "--port", 0, "--grpc-port", model.url.split(":")[2].removesuffix("/v1"), code=1)
    assert "choose another --grpc-port" in taken.stderr
