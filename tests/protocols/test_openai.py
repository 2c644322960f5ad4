import asyncio
from importlib import import_module

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.events import Event
from agentsd.server.protocols.following import Speech
from tests.support.protocols import openai_client, served
from tests.support.sandbox import eventually

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,aGk="}}
HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture
def openai():
    """It is slow to import, so only the worker that runs these tests does that."""
    return import_module("openai")


async def test_history_reaches_the_model_once_behind_the_agents_instructions(project, model):
    history = [
        {"role": "user", "content": [IMAGE, {"type": "text", "text": "What is this?"}]},
        {"role": "assistant", "content": "A cat."},
        {"role": "user", "content": "Whose?"},
    ]
    async with served(project) as server, openai_client(server.url, server.root) as client:
        for _ in range(2):
            model.say("Mine.")
            messages = [{"role": "system", "content": "Speak French."}, *history]
            reply = await client.chat.completions.create(model="a", messages=messages, user="ann", temperature=2)
            system, *rest = model.requests[-1]["messages"]
            assert rest == history
            assert system["content"].startswith("Be brief.") and system["content"].endswith("Speak French.")
        assert (reply.usage.prompt_tokens, reply.usage.completion_tokens, reply.usage.total_tokens) == (10, 5, 15)
        run = await server.platform.runs.get(reply.id.removeprefix("chatcmpl-"))
        assert (run.user, run.thread) == ("ann", None)

        model.say("Still mine.")
        await server.platform.runs.finish((await server.platform.runs.rerun(run.id)).id)
        assert model.requests[-1]["messages"][1:] == history

        model.say("A dog.")
        await client.chat.completions.create(model="b", messages=[{"role": "user", "content": [IMAGE]}])
        assert model.requests[-1]["messages"][0]["content"][0] == IMAGE


async def test_a_stream_has_the_agents_own_turns_as_paragraphs_and_then_the_usage(project, model):
    model.call(("agent_b", {"message": "Well?"}), content="Let me ask.")
    model.say("Private words of b.")
    model.say("It is so.")
    async with served(project) as server, openai_client(server.url, server.root) as client:
        options = {"stream": True, "stream_options": {"include_usage": True}}
        *chunks, last = [it async for it in await client.chat.completions.create(model="a", messages=HI, **options)]
    assert "".join(it.choices[0].delta.content or "" for it in chunks) == "Let me ask.\n\nIt is so."
    assert [it.choices[0].finish_reason for it in chunks[-2:]] == [None, "stop"]
    assert (last.choices, last.usage.total_tokens) == ([], 45)


async def test_a_run_that_waits_is_an_error_and_is_not_started_again(project, model, openai):
    model.call(("memory_set", {"key": "k", "value": 1}))
    async with served(project) as server, openai_client(server.url, server.root) as client:
        with pytest.raises(openai.ConflictError, match=r"approval of memory\.set") as raised:
            await client.chat.completions.create(model="a", messages=HI)
        (run,) = await server.platform.runs.list()
        assert (raised.value.code, raised.value.response.headers["x-run-id"]) == ("run_waiting", run.id)
        assert run.status == "waiting"


async def test_models_follow_each_apply_and_what_cannot_be_honoured_is_refused(project, openai):
    remote = {"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}
    broken = {"type": "image_url", "image_url": {"url": "data:image/png;base64,???"}}
    refusals = [
        ({"tools": [{"type": "function", "function": {"name": "f"}}]}, "`tools` is not supported"),
        ({"n": 2}, "`n` is not supported"),
        ({"response_format": {"type": "json_object"}}, "`response_format`"),
        ({"messages": []}, "messages"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, "must be the user's"),
        ({"messages": [*HI, {"role": "assistant", "content": None}, {"role": "user", "content": " "}]}, "blank"),
        ({"messages": [{"role": "tool", "content": "1"}, *HI]}, "role `tool`"),
        ({"messages": [{"role": "user", "content": [remote]}]}, "no URL is fetched"),
        ({"messages": [{"role": "user", "content": [broken]}, *HI]}, "base64"),
    ]
    async with served(project) as server, openai_client(server.url, server.root) as client:
        for options, words in refusals:
            with pytest.raises(openai.BadRequestError, match=words) as raised:
                await client.chat.completions.create(**{"model": "a", "messages": HI} | options)
            assert raised.value.type == "invalid_request_error"
        for name in ("host", "nobody"):
            with pytest.raises(openai.NotFoundError, match="unknown agent"):
                await client.chat.completions.create(model=name, messages=HI)
        assert not await server.platform.runs.list()

        project.write("agents.d/c.yaml", "{kind: Agent, name: c}")
        await server.platform.apply(await server.platform.plan())
        assert [it.id async for it in client.models.list()] == ["a", "b", "c"]
        assert (await client.models.retrieve("c")).owned_by == "agentsd"


@given(st.lists(st.tuples(st.lists(st.text(min_size=1), min_size=1), st.integers(0, 5)), min_size=1))
def test_speech_adds_up_whichever_pieces_a_reader_missed(turns):
    def event(kind, turn, data, payload):
        where = {"agent": "a", "run": "r", "root": "r", "position": f"turn{turn}"}
        return Event(seq=0, at=None, type=kind, data=data, payload=payload, **where)

    speech, heard = Speech("r"), ""
    for turn, (pieces, received) in enumerate(turns, 1):
        for index, piece in enumerate(pieces[:received]):
            heard += speech.hear(event("model.delta", turn, {"offset": len("".join(pieces[:index]))}, piece))
        heard += speech.hear(event("model.finished", turn, {}, {"content": "".join(pieces)}))
    assert heard == "\n\n".join("".join(pieces) for pieces, _ in turns)


async def test_a_clients_retry_after_its_timeout_starts_no_second_run(project, model, openai):
    model.say("Late.", delay=60)
    async with served(project) as server, openai_client(server.url, server.root) as client:
        first = asyncio.create_task(client.chat.completions.create(model="a", messages=HI))
        await eventually(lambda: model.requests)
        first.cancel()
        [run] = await server.platform.runs.list()
        assert (await server.platform.runs.finish(run.id)).status == "cancelled"
        with pytest.raises(openai.ConflictError, match=run.id):
            await client.chat.completions.create(model="a", messages=HI, extra_headers={"x-stainless-retry-count": "1"})
        model.say("Asked anew.")
        assert (await client.chat.completions.create(model="a", messages=HI)).choices[
            0
        ].message.content == "Asked anew."
