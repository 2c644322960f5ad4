"""Fallbacks, health, and the queue of calls to one model."""

import asyncio

import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelRequest
from agentsd.manifests.model import Model
from agentsd.models import breaker, lane
from tests.support.scripted_model import ScriptedModel, error, text

HELLO = ModelRequest(messages=[{"role": "user", "content": "Hello"}], params={"seed": 7})
COMPLETION = {"id": "1", "choices": [{"index": 0, "message": {"content": "Hi"}, "finish_reason": "stop"}]}


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr(lane, "_BACKOFFS", (0, 0))


@pytest.fixture
def spare():
    with ScriptedModel() as spare:
        spare.respond(lambda body: text("Spare"))
        yield spare


@pytest.fixture
def both(gateway, server, spare, model_id):
    """Calls the model at `server`, which falls back to the one at `spare`."""

    async def both(on_text=None, **fields):
        models = [
            Model.undeclared(model_id, base_url=server.url, **fields),
            Model.undeclared("openai/spare", base_url=spare.url),
        ]
        return await gateway.complete(models, HELLO, on_text)

    return both


async def outcomes(calls):
    return await asyncio.gather(*calls, return_exceptions=True)


@pytest.mark.parametrize(
    ("reply", "fields"),
    [
        (error(503, "busy"), {}),
        (error(429, "slow down", headers={"Retry-After": "30"}), {}),
        (error(401, "who?"), {}),
        (error(400, "API key not valid"), {}),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), {}),
        (text("Late", delay=60), {"timeout": 0.2}),
        (text("Unreached"), {"secret": "UNSET"}),
    ],
    ids=["down", "limited", "refused", "refused-400", "overflow", "timeout", "no-key"],
)
async def test_a_fallback_answers_when_the_model_cannot(both, server, spare, on_text, reply, fields):
    server.respond(lambda body: reply)
    answer = await both(on_text, **fields)
    assert (answer.model, answer.message["content"], spare.requests[0]["seed"]) == ("openai/spare", "Spare", 7)


@pytest.mark.parametrize("reply", [error(400, "bad parameter"), text("Half a sen", finish_reason=None)])
async def test_no_fallback_follows_a_bad_request_or_streamed_text(both, server, spare, reply):
    server.queue(reply)
    with pytest.raises(Failure):
        await both(lambda text: None)
    assert (len(server.requests), spare.requests) == (1, [])


async def test_the_final_error_names_each_failure(both, server, spare, model_id):
    server.respond(lambda body: error(503, "busy " * 1000))
    spare.fail(401, "who?")
    with pytest.raises(Failure, match=rf"model {model_id}: HTTP 503.*; model openai/spare: HTTP 401: who") as caught:
        await both()
    assert caught.value.fault == Fault.ERROR


async def test_a_model_that_is_down_is_left_alone_until_a_probe_succeeds(
    both, server, secrets, health, model_id, monkeypatch
):
    secrets["MY_KEY"] = "hunter2hunter2"
    server.respond(lambda body: error(500, "broken hunter2hunter2"))
    for _ in range(5):
        await both()
    assert len(server.requests) == 9
    assert [(event["name"], event["state"]) for event in health] == [(model_id, "down")]
    assert "broken ***" in health[0]["reason"]

    now = breaker.time.monotonic
    monkeypatch.setattr(breaker, "time", type("Later", (), {"monotonic": lambda: now() + breaker.PAUSE}))
    server.respond(lambda body: text("Back"))
    replies = await outcomes(both() for _ in range(4))
    assert [reply.message["content"] for reply in replies] == ["Back", "Spare", "Spare", "Spare"]
    assert [event["state"] for event in health] == ["down", "up"]
    assert (await both()).message["content"] == "Back"


async def test_without_a_fallback_one_call_probes_at_once_for_the_rest(ask, server, health, model_id):
    server.respond(lambda body: error(500, "broken"))
    await outcomes(ask(model_id) for _ in range(3))
    failures = await outcomes(ask(model_id) for _ in range(10))
    assert len(server.requests) == 12
    assert all(failure.fault == Fault.ERROR and "broken" in failure.message for failure in failures)

    server.respond(lambda body: text("Back"))
    assert [reply.message["content"] for reply in await outcomes(ask(model_id) for _ in range(10))] == ["Back"] * 10
    assert [event["state"] for event in health] == ["down", "up"]


async def test_a_model_that_is_down_is_tried_when_its_fallback_fails_too(both, server, spare):
    server.queue(*[error(500, "broken")] * 9, text("Back"))
    await outcomes(both() for _ in range(3))
    spare.fail(401, "who?")
    assert (await both()).message["content"] == "Back"


async def test_a_cancelled_probe_hands_over(ask, server, model_id):
    server.queue(*[error(500, "broken")] * 9, text("Late", delay=60), text("Back"))
    await outcomes(ask(model_id) for _ in range(3))
    probe, waiter = asyncio.create_task(ask(model_id)), asyncio.create_task(ask(model_id))
    while len(server.requests) < 10:
        await asyncio.sleep(0.01)
    probe.cancel()
    assert (await waiter).message["content"] == "Back"


@pytest.mark.parametrize("status", [400, 401, 429])
async def test_a_4xx_says_nothing_about_health(ask, server, health, model_id, status):
    server.respond(lambda body: error(status, "no"))
    assert all(isinstance(failure, Failure) for failure in await outcomes(ask(model_id) for _ in range(5)))
    assert health == []


async def test_one_retry_after_holds_back_other_calls(ask, server, model_id):
    server.fail(429, "slow down", headers={"Retry-After": "120"})
    for _ in range(2):
        with pytest.raises(Failure, match="asks for a wait"):
            await ask(model_id)
    assert len(server.requests) == 1


async def test_a_short_retry_after_is_waited_out(ask, server, model_id):
    server.queue(error(429, "slow down", headers={"Retry-After": "0.1"}), text("Hi"))
    assert (await ask(model_id)).message["content"] == "Hi"


async def test_calls_past_the_cap_queue_in_order_and_off_their_clock(ask, serve, model_id):
    arrived, release = asyncio.Queue(), asyncio.Event()

    async def answer(request):
        arrived.put_nowait((await request.json())["seed"])
        await release.wait()
        return web.json_response(COMPLETION)

    url = await serve(answer)

    def start(seed, timeout):
        return asyncio.create_task(ask(model_id, base_url=url, concurrency=1, timeout=timeout, params={"seed": seed}))

    calls = [start(0, 60)]
    assert await arrived.get() == 0
    calls += [start(seed, 1) for seed in range(1, 5)]
    done, _ = await asyncio.wait(calls, timeout=1.1)
    assert (done, arrived.qsize()) == (set(), 0)
    release.set()
    await asyncio.gather(*calls)
    assert [arrived.get_nowait() for _ in range(4)] == [1, 2, 3, 4]
