import asyncio

from aiohttp import web
from aiohttp.test_utils import RawTestServer

from tests.support.harnesses import Relay, pin
from tests.support.hosted import hosted
from tests.support.sandbox import PATIENCE, eventually
from tests.support.toolsets import apply, call, declare, events, start


async def test_results_errors_cancellation_and_a_revoked_token(project, node):
    declare(project, "r", remote={})
    async with hosted(project) as (platform, api):
        await apply(platform)
        token = (await platform.tokens.create("laptop", ["connect:r"])).secret
        async with node("harness", api.base_url, token) as harness:
            await harness.says("registered, 2 unpinned")
            await pin(platform)

            for kind, reason in {
                "large": "16 MiB",
                "deep": "64 levels",
                "unawaited": "no Promise",
                "doubt": "no receipt",
            }.items():
                [wait] = (await call(platform, "r.give", kind=kind)).waits
                assert wait.kind == "unknown" and reason in wait.reason
            assert (await call(platform, "r.give", kind="nothing")).status == "succeeded"
            assert (await call(platform, "r.give", kind="reset")).waits[0].kind == "unknown"
            assert (await call(platform, "r.give", kind="token")).output == "it is ***"
            assert (await call(platform, "r.give", kind="refusal")).error.endswith("there is nobody")
            assert (await call(platform, "r.give", kind="next", n=2**53 + 1)).output == 2**53 + 2
            assert "fetch failed: connect ECONNREFUSED" in (await call(platform, "r.give", kind="down")).error
            assert "SyntaxError: " in (await call(platform, "r.give", kind="bug")).error
            assert "a wants bug" in [it.payload for it in await events(platform, "log")]

            run = await start(platform, "r.send")
            await harness.says("began")
            await platform.runs.cancel(run.id)
            await harness.says("aborted")

            await platform.tokens.revoke("laptop")
            await harness.process.wait()
            assert "the server refused the harness" in await harness.output(code=1)
        async with node("harness", api.base_url, token) as harness:
            await harness.process.wait()
            assert "it needs the scope `connect:r`" in await harness.output(code=1)


async def test_a_dropped_connection_repeats_no_write(project, node):
    declare(project, "r", remote={"grace": "2m"})
    async with hosted(project) as (platform, api), Relay(api.base_url.port) as relay:
        await apply(platform)
        async with node("harness", relay.url, platform.core.folder.token()) as harness:
            await harness.says("registered, 2 unpinned")
            await pin(platform)

            answered_while_away = await start(platform, "r.send")
            await harness.says("began")
            relay.cut()
            harness.tell("go on")
            await harness.says("ended")
            relay.is_open = True
            await harness.says("registered, 0 unpinned")
            assert (await platform.runs.finish(answered_while_away.id)).output == "sent"

            relay.swallowed = []
            never_arrived = await start(platform, "r.send")
            await eventually(lambda: sum(map(len, relay.swallowed)) > 100)  # more than a release or a ping
            relay.cut()
            relay.is_open = True
            await harness.says("registered, 0 unpinned")
            assert "never reached the harness" in (await platform.runs.finish(never_arrived.id)).error

            stopped = await start(platform, "r.send")
            await harness.says("began")
            harness.process.stdin.close()
            assert await harness.output() == "aborted\n"
            assert (await platform.runs.finish(stopped.id)).waits[0].kind == "unknown"


async def test_a_call_times_out_with_no_word_from_the_server(node):
    answers = asyncio.Queue()

    async def silent(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        answers.put_nowait(await socket.receive_str())
        await socket.send_json({"type": "call", "id": "1", "tool": "send", "timeout": 0.05, "context": {}})
        async for frame in socket:
            answers.put_nowait(frame.json())
        return socket

    async with RawTestServer(silent) as server, node("harness", server.make_url(""), "type") as harness:
        assert "stays here" not in await asyncio.wait_for(answers.get(), PATIENCE)
        await harness.says("began")
        await harness.says("aborted")
        answer = await asyncio.wait_for(answers.get(), PATIENCE)
        assert answer == {"type": "error", "id": "1", "message": "it timed out", "fault": "unknown"}
        harness.process.stdin.close()
        await harness.output()
    assert answers.empty()
