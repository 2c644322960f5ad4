"""Threads and runs that are longer than the context window."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import encode
from agentsd.models.fitting import fit
from agentsd.models.routes import Overflow
from tests.support.effort import cases
from tests.support.scripted_model import ScriptedModel, error, text

SYSTEM = {"role": "system", "content": "Be brief."}


def turn(name, *sizes):
    function = {"name": "read", "arguments": "{}"}
    calls = [{"id": f"{name}_{n}", "type": "function", "function": function} for n in range(len(sizes))]
    results = [{"role": "tool", "tool_call_id": c["id"], "content": "x" * n} for c, n in zip(calls, sizes, strict=True)]
    return [{"role": "assistant", "content": None, "tool_calls": calls}, *results]


def run(name, turns):
    middle = [message for n, sizes in enumerate(turns) for message in turn(f"{name}_{n}", *sizes)]
    return [{"role": "user", "content": f"Question {name}"}, *middle]


def thread(length, turns=((300, 300),)):
    return [[*run(n, turns), {"role": "assistant", "content": f"Answer {n}"}] for n in range(length)]


async def test_a_thread_longer_than_the_window_loses_its_oldest_runs(ask, server, model_id, on_text):
    request = {"messages": [SYSTEM, *run("now", [(10,)])], "earlier": thread(100)}
    before = encode(request)
    server.say("Hi")
    reply = await ask(model_id, on_text, context=4000, request=request)
    sent = server.requests[0]["messages"]
    assert (sent[0], sent[1]["role"], sent[-4]["content"]) == (SYSTEM, "user", "Answer 99")
    assert "Question 0" not in str(sent)
    assert 0 < reply.dropped == 504 - len(sent)
    assert encode(request) == before


def test_a_long_run_loses_its_oldest_turns_and_is_told():
    messages = fit(ModelRequest(messages=[SYSTEM, *run("now", [(900,)] * 50)]), 3000).messages
    assert messages[1]["content"].startswith("Question now\n\n[The oldest tool calls")
    assert messages[-2:] == turn("now_49", 900)


def test_a_huge_result_is_shortened_and_pushes_nothing_out():
    fitted = fit(ModelRequest(messages=run("now", [(50, 1_000_000)]), earlier=thread(2)), 3000)
    assert (fitted.dropped, fitted.messages[-2]["content"]) == (0, "x" * 50)
    assert "characters were left out" in fitted.messages[-1]["content"]


def test_a_long_earlier_run_keeps_its_question_and_answer():
    messages = fit(ModelRequest(messages=run("now", []), earlier=thread(1, [(900,)] * 50)), 3000).messages
    assert messages[0]["content"].startswith("Question 0")
    assert messages[-2]["content"] == "Answer 0"


def test_the_cut_moves_in_large_steps():
    starts = [
        fit(ModelRequest(messages=run("now", []), earlier=thread(length)), 20_000).messages[0]["content"]
        for length in range(100, 160)
    ]
    assert 1 < len(set(starts)) <= 5


TURNS = st.lists(st.lists(st.integers(1, 20_000) | st.integers(1, 500), min_size=1, max_size=3), max_size=6)


@settings(max_examples=cases(60))
@given(st.lists(TURNS, max_size=6), TURNS, st.integers(1000, 10_000))
def test_what_is_kept_is_a_valid_history_within_the_room(earlier, own, room):
    runs = [[*run(n, turns), {"role": "assistant", "content": "Done"}] for n, turns in enumerate(earlier)]
    request = ModelRequest(messages=[SYSTEM, *run("now", own)], earlier=runs)
    fitted = fit(request, room)
    assert list(ScriptedModel().problems({"messages": fitted.messages})) == []
    assert fitted.tokens <= room
    assert (fitted.messages[0], fitted.messages[1]["role"]) == (SYSTEM, "user")
    assert "Question now" in str(fitted.messages)
    assert fitted.messages[-1].get("tool_call_id") == request.messages[-1].get("tool_call_id")


@pytest.mark.parametrize(
    "refusal", ["This model's maximum context length is 4000 tokens", "Your input exceeds the context window"]
)
async def test_a_window_is_learned_from_the_providers_refusal(ask, server, model_id, on_text, refusal):
    server.respond(lambda body: error(400, refusal) if len(json.dumps(body)) > 8000 else text("Hi"))
    request = {"messages": run("now", []), "earlier": thread(100)}
    assert (await ask(model_id, on_text, request=request)).dropped > 0
    assert "Answer 99" in str(server.requests[-1])
    server.requests.clear()
    await ask(model_id, on_text, request=request)
    assert len(server.requests) == 1


async def test_a_prompt_that_cannot_shrink_fails_and_teaches_nothing(ask, server, model_id):
    server.queue(error(400, "prompt is too long"), text("Hi"))
    with pytest.raises(Failure, match="prompt is too long") as caught:
        await ask(model_id)
    assert caught.value.fault == Fault.INVALID
    assert (await ask(model_id, request={"messages": run("now", []), "earlier": thread(9)})).dropped == 0


@pytest.mark.parametrize(
    "message",
    [
        "This model's maximum context length is 8192 tokens. However, you requested 9000 tokens",
        "prompt is too long: 9000 tokens > 8192 maximum",
        "request (9000 tokens) exceeds the available context size (8192 tokens)",
        "The input token count (9000) exceeds the maximum number of tokens allowed (8192).",
        "Input tokens exceed the configured limit of 8192 tokens. Your messages resulted in 9000 tokens.",
    ],
)
def test_the_window_is_read_from_the_refusal(message):
    assert Overflow(message).window == 8192
