"""Providers' own protocols, through litellm. Each history passes through JSON, as it does across a restart."""

import json

import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure
from agentsd.contracts.values import plain

USER = {"role": "user", "content": "Add 1"}
TOOLS = [
    {"name": "add", "description": "Adds.", "parameters": {"type": "object", "properties": {"a": {"type": "integer"}}}}
]
CLAUDE = "anthropic/claude-haiku-4-5"
BLOCKS = [
    {"type": "thinking", "thinking": "First this, then that.", "signature": "c2lnbmVk"},
    {"type": "redacted_thinking", "data": "aGlkZGVu"},
    {"type": "text", "text": "Adding."},
    {"type": "thinking", "thinking": "And once more.", "signature": "YWdhaW4="},
    {"type": "tool_use", "id": "toolu_1", "name": "add", "input": {"a": 1}},
]
USAGE = {"input_tokens": 100, "cache_read_input_tokens": 1000, "cache_creation_input_tokens": 200, "output_tokens": 10}
MESSAGE = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5", "usage": USAGE}


def block_events(block):
    if block["type"] == "thinking":
        start = {"type": "thinking", "thinking": ""}
        deltas = [
            {"type": "thinking_delta", "thinking": part} for part in (block["thinking"][:5], block["thinking"][5:])
        ]
        deltas.append({"type": "signature_delta", "signature": block["signature"]})
    elif block["type"] == "text":
        start, deltas = block | {"text": ""}, [{"type": "text_delta", "text": block["text"]}]
    elif block["type"] == "tool_use":
        start = block | {"input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": part} for part in ('{"a"', ": 1}")]
    else:
        start, deltas = block, []
    yield {"type": "content_block_start", "content_block": start}
    yield from ({"type": "content_block_delta", "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop"}


def anthropic_events():
    yield {"type": "message_start", "message": MESSAGE | {"content": [], "usage": USAGE | {"output_tokens": 1}}}
    for index, block in enumerate(BLOCKS):
        yield from (event | {"index": index} for event in block_events(block))
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 10}}
    yield {"type": "message_stop"}


def stream(events):
    return web.Response(
        text="".join(f"data: {json.dumps(event)}\n\n" for event in events), content_type="text/event-stream"
    )


async def two_turns(ask, model_id, on_text, url):
    reply = await ask(model_id, on_text, base_url=url, request={"messages": [USER], "tools": TOOLS})
    result = {"role": "tool", "tool_call_id": reply.message["tool_calls"][0]["id"], "content": "1"}
    await ask(
        model_id, on_text, base_url=url, request={"messages": plain([USER, reply.message, result]), "tools": TOOLS}
    )
    return reply


async def test_anthropics_thinking_goes_back_unchanged(ask, serve, on_text):
    bodies = []

    async def answer(request):
        bodies.append(await request.json())
        if bodies[-1].get("stream"):
            return stream(anthropic_events())
        return web.json_response(MESSAGE | {"content": BLOCKS, "stop_reason": "tool_use"})

    reply = await two_turns(ask, CLAUDE, on_text, await serve(answer))
    assert bodies[1]["messages"][1]["content"] == BLOCKS
    assert (reply.usage.input_tokens, reply.usage.output_tokens) == (1300, 10)
    assert reply.usage.usd == pytest.approx((100 * 1 + 1000 * 0.1 + 200 * 1.25 + 10 * 5) / 1e6)


async def test_an_anthropic_stream_cut_short_is_an_error(ask, serve):
    async def answer(request):
        return stream(list(anthropic_events())[:-2])

    with pytest.raises(Failure, match=r"ended before"):
        await ask(CLAUDE, lambda text: None, base_url=await serve(answer))


async def test_geminis_thought_signature_goes_back_unchanged(ask, serve, on_text):
    bodies = []
    part = {"functionCall": {"name": "add", "args": {"a": 1}}, "thoughtSignature": "c2lnbmVk"}
    completion = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }

    async def answer(request):
        bodies.append(await request.json())
        return stream([completion]) if "stream" in request.path else web.json_response(completion)

    reply = await two_turns(ask, "gemini/gemini-3.5-flash-lite", on_text, await serve(answer))
    assert [sent.get("thoughtSignature") for sent in bodies[1]["contents"][1]["parts"]] == ["c2lnbmVk"]
    assert (reply.finish_reason, reply.usage.tokens) == ("tool_calls", 15)


@pytest.mark.parametrize("signer", [CLAUDE, "gemini/gemini-3.5-flash-lite"])
@pytest.mark.parametrize("reader", ["openai/m", "hosted_vllm/m", "mistral/m"])
async def test_signed_data_reaches_no_other_provider(ask, serve, server, signer, reader):
    part = {"functionCall": {"name": "add", "args": {"a": 1}}, "thoughtSignature": "c2lnbmVk"}
    gemini = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    }

    async def answer(request):
        return web.json_response(
            MESSAGE | {"content": BLOCKS, "stop_reason": "tool_use"} if signer == CLAUDE else gemini
        )

    reply = await ask(signer, base_url=await serve(answer), request={"messages": [USER], "tools": TOOLS})
    assert "c2lnbmVk" in str(reply.message)
    result = {"role": "tool", "tool_call_id": reply.message["tool_calls"][0]["id"], "content": "1"}
    server.say("Done")
    await ask(reader, request={"messages": plain([USER, reply.message, result]), "tools": TOOLS})
    sent = server.requests[0]["messages"][1]
    assert sent.keys() <= {"role", "content", "tool_calls"}
    assert "c2lnbmVk" not in str(server.requests)
    assert len(sent["tool_calls"][0]["id"]) == 9
