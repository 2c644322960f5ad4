"""What holds on both routes, streamed or not."""

import asyncio
import json
import subprocess
import sys

import pytest

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import Usage
from agentsd.contracts.values import encode
from tests.support.scripted_model import Reply, error, text

USER = {"role": "user", "content": "Hello"}
TOOLS = [{"name": "add", "description": "Adds.", "parameters": {"type": "object", "properties": {}}}]


def results(message):
    return [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in message["tool_calls"]]


async def failure_of(call):
    with pytest.raises(Failure) as caught:
        await call
    return caught.value


async def test_text_comes_back_with_its_usage(ask, server, model_id, on_text):
    server.say("Hi there")
    reply = await ask(model_id, on_text)
    assert reply.message == {"role": "assistant", "content": "Hi there"}
    assert (reply.finish_reason, reply.model) == ("stop", model_id)
    assert reply.usage == Usage(10, 5, model_calls=1, unpriced_calls=1)
    assert server.requests[0]["model"] == "scripted"
    assert bool(server.requests[0].get("stream")) == bool(on_text)


async def test_streamed_text_arrives_in_pieces(ask, server, model_id):
    server.say("One, two, three")
    pieces = []
    await ask(model_id, pieces.append)
    assert len(pieces) > 1
    assert "".join(pieces) == "One, two, three"


async def test_a_request_overrides_the_models_params(ask, server, model_id):
    server.say("Hi")
    params = {"temperature": 1, "seed": 7, "top_p": 0.5, "tool_choice": "auto", "extra_body": {"min_p": 0.1}}
    await ask(model_id, params=params, request={"params": {"temperature": 0, "top_p": None}})
    assert server.requests == [{"model": "scripted", "messages": [USER], "temperature": 0, "seed": 7, "min_p": 0.1}]


async def test_malformed_calls_are_returned_as_made_and_sent_back_valid(ask, server, model_id, on_text):
    server.call(("add", {"a": 1}), ("add", '{"q": "ab'), ("add", "[1]"), ("no such.tool", ""))
    reply = await ask(model_id, on_text, request={"tools": TOOLS})
    assert reply.finish_reason == "tool_calls"
    made = [call["function"]["arguments"] for call in reply.message["tool_calls"]]
    assert made == ['{"a": 1}', '{"q": "ab', "[1]", "{}"]

    server.say("Done")
    history = [USER, reply.message, *results(reply.message)]
    before = encode(history)
    await ask(model_id, on_text, request={"messages": history, "tools": TOOLS})
    sent = [call["function"]["arguments"] for call in server.requests[1]["messages"][1]["tool_calls"]]
    assert sent == ['{"a": 1}', "{}", "{}", "{}"]
    assert encode(history) == before


async def test_missing_and_repeated_call_ids_are_made_distinct(ask, server, model_id, on_text):
    call = {"type": "function", "function": {"name": "add", "arguments": "{}"}}
    history = [USER]
    for _ in range(2):
        server.say(None, fields={"tool_calls": [call | {"id": "c"}, call | {"id": "c"}, call | {"id": ""}]})
        reply = await ask(model_id, on_text, request={"messages": history, "tools": TOOLS})
        history = [*history, reply.message, *results(reply.message)]
    assert len({message["tool_call_id"] for message in history if message["role"] == "tool"}) == 6


async def test_no_blank_block_is_sent(ask, server, model_id):
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}
    history = [
        {"role": "system", "content": " \n"},
        {"role": "user", "content": [{"type": "text", "text": ""}, {"type": "text", "text": "Hello"}]},
        {"role": "assistant", "content": None},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": ""},
    ]
    server.say("Hi")
    await ask(model_id, request={"messages": history})
    assert [message["role"] for message in server.requests[0]["messages"]] == ["user", "assistant", "tool"]


async def test_images_and_files_are_sent_as_they_are(ask, server, model_id):
    content = [
        {"type": "text", "text": "Compare these."},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}},
    ]
    server.say("Hi")
    await ask(model_id, request={"messages": [{"role": "user", "content": content}]})
    assert server.requests[0]["messages"][0]["content"] == content


async def test_a_blank_prompt_is_not_sent(ask, server):
    failure = await failure_of(ask("openai/m", request={"messages": [USER, {"role": "user", "content": " "}]}))
    assert (failure.fault, failure.message) == (Fault.INVALID, "model openai/m: the prompt is blank")
    assert server.requests == []


@pytest.mark.parametrize(
    ("scripted", "content", "finish_reason"),
    [
        (text(""), None, "stop"),
        (text("Once upon", finish_reason="length"), "Once upon", "length"),
        (text("I will not.", finish_reason="content_filter"), "I will not.", "content_filter"),
    ],
    ids=["empty", "cut", "filtered"],
)
async def test_a_poor_reply_is_returned_with_its_cost(ask, server, model_id, on_text, scripted, content, finish_reason):
    server.queue(scripted)
    reply = await ask(model_id, on_text)
    assert (reply.message["content"], reply.finish_reason, reply.usage.tokens) == (content, finish_reason, 15)


@pytest.mark.parametrize(("model_id", "on_text"), [("openai/m", None), ("openai/m", len), ("hosted_vllm/m", None)])
async def test_a_refusal_becomes_the_content(ask, server, model_id, on_text):
    server.say(None, fields={"refusal": "I will not."})
    reply = await ask(model_id, on_text)
    assert (reply.message["content"], reply.finish_reason) == ("I will not.", "content_filter")


async def test_lone_surrogates_are_replaced(ask, server, model_id, on_text):
    server.say("a\ud83d b\0c")
    reply = await ask(model_id, on_text, request={"messages": [{"role": "user", "content": "x\udc00"}]})
    assert reply.message["content"] == "a\ufffd b\0c"
    assert server.requests[0]["messages"][0]["content"] == "x\ufffd"


async def test_reasoning_goes_back_unchanged(ask, server, on_text):
    signed = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}, "extra_content": signed}
    fields = {"reasoning_content": "Let me add them.", "tool_calls": [call]}
    server.say(None, fields=fields)
    server.say("Done")
    reply = await ask("openai/m", on_text)
    await ask("openai/m", request={"messages": [USER, reply.message, *results(reply.message)]})
    assert server.requests[1]["messages"][1] == {"role": "assistant", "content": None} | fields


async def test_a_schema_becomes_the_response_format(ask, server, model_id):
    schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
    server.say('{"a": 1}')
    await ask(model_id, request={"schema": schema})
    described = {"name": "reply", "schema": schema, "strict": False}
    assert server.requests[0]["response_format"] == {"type": "json_schema", "json_schema": described}


async def test_transient_errors_are_retried(ask, server, model_id, on_text):
    server.queue(error(429, "slow down"), error(503, "busy"), text("Hi"))
    assert (await ask(model_id, on_text)).message["content"] == "Hi"


async def test_retries_end(ask, server, model_id):
    server.respond(lambda body: error(500, "broken"))
    failure = await failure_of(ask(model_id))
    assert (failure.fault, len(server.requests)) == (Fault.ERROR, 3)
    assert "broken" in failure.message


@pytest.mark.parametrize("wait", ["30", "Fri, 01 Jan 2100 00:00:00 GMT"])
async def test_no_retry_comes_sooner_than_the_provider_asks(ask, server, model_id, on_text, wait):
    server.fail(429, "slow down", headers={"Retry-After": wait})
    failure = await failure_of(ask(model_id, on_text, timeout=20))
    assert (failure.fault, len(server.requests)) == (Fault.ERROR, 1)
    assert "asks for a wait" in failure.message


@pytest.mark.parametrize("status", [400, 401, 404])
async def test_a_refused_request_is_invalid_and_masked(ask, server, secrets, model_id, on_text, status, capfd):
    secrets["MY_KEY"] = "hunter2hunter2"
    server.fail(status, "bad key hunter2hunter2")
    failure = await failure_of(ask(model_id, on_text, secret="MY_KEY"))
    assert (failure.fault, len(server.requests)) == (Fault.INVALID, 1)
    assert "bad key" in failure.message
    assert "hunter2" not in failure.message
    assert failure.__context__ is None
    assert capfd.readouterr() == ("", "")


async def test_a_server_that_is_gone_is_an_error(ask, server, model_id):
    server.__exit__()
    assert (await failure_of(ask(model_id))).fault == Fault.ERROR


@pytest.mark.parametrize("body", ["<html>", "[]", '{"choices": [{"message": 1}]}', '{"error": "overloaded"}'])
async def test_an_answer_that_is_no_completion_is_an_error(ask, server, body):
    server.respond(lambda request: Reply(body=body))
    assert (await failure_of(ask("openai/m"))).fault == Fault.ERROR


async def test_a_stream_cut_short_is_an_error_and_is_not_repeated(ask, server, model_id):
    server.say("Half a sen", finish_reason=None)
    failure = await failure_of(ask(model_id, lambda text: None))
    assert (failure.fault, len(server.requests)) == (Fault.ERROR, 1)


async def test_a_timeout_closes_the_connection(ask, server, model_id, on_text):
    server.say("Warm")
    await ask(model_id)
    server.say("Late", delay=60)
    assert (await failure_of(ask(model_id, on_text, timeout=0.5))).fault == Fault.TIMEOUT
    assert await asyncio.to_thread(server.hung_up.wait, 30)


async def test_cancelling_mid_stream_closes_the_connection(ask, server, model_id):
    chunk = {"id": "1", "choices": [{"index": 0, "delta": {"role": "assistant", "content": "Hi"}}]}
    server.queue(Reply(body=[f"data: {json.dumps(chunk)}\n\n"], linger=60))
    spoken = asyncio.Event()
    call = asyncio.create_task(ask(model_id, lambda text: spoken.set()))
    await spoken.wait()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert await asyncio.to_thread(server.hung_up.wait, 30)


async def test_many_calls_run_at_once(ask, server, model_id):
    server.respond(lambda body: text(body["messages"][0]["content"]))
    calls = [ask(model_id, request={"messages": [{"role": "user", "content": str(n)}]}) for n in range(20)]
    assert [reply.message["content"] for reply in await asyncio.gather(*calls)] == [str(n) for n in range(20)]


def test_libraries_are_imported_only_when_a_call_needs_them(server):
    script = """
import asyncio, sys
from agentsd.models.gateway import Gateway, Model, ModelRequest

class Secrets(dict):
    setting = dict.get

async def main():
    gateway = Gateway(Secrets())
    print(sorted({"aiohttp", "litellm", "openai"} & set(sys.modules)))
    model = Model(kind="Model", name="m", model="openai/gpt-5.4-mini", base_url=sys.argv[1])
    reply = await gateway.complete([model], ModelRequest(messages=[{"role": "user", "content": "Hello"}]))
    await gateway.aclose()
    print(bool({"litellm", "openai"} & set(sys.modules)), reply.usage.usd > 0)

asyncio.run(main())
"""
    server.say("Hi")
    done = subprocess.run([sys.executable, "-c", script, server.url], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[]\nFalse True\n", "")


async def test_litellm_records_the_calls_of_other_code_in_the_process_and_not_ours(ask, server, monkeypatch, on_text):
    server.say("Hi")
    await ask("hosted_vllm/first")
    litellm, recorded = sys.modules["litellm"], asyncio.Queue()

    async def record(call, *_):
        await recorded.put(call["model"])

    monkeypatch.setattr(litellm, "_async_success_callback", [record])
    server.say("Hi")
    await ask("hosted_vllm/ours", on_text)
    await litellm.acompletion(
        model="hosted_vllm/theirs", messages=[{"role": "user", "content": "a"}], mock_response="b"
    )
    assert await recorded.get() == "theirs"
