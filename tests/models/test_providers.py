"""What providers do otherwise than OpenAI's chat API would suggest."""

import json

import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.schemas import Schema, object_schema
from agentsd.models.portable import portable
from agentsd.models.prices import PriceList
from agentsd.models.routes import Overflow, Transient, Unfit, status_failure

TOOL = {"name": "t", "description": "", "parameters": {"type": "object", "properties": {"tags": {"type": "array"}}}}
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}


def completion(reason="stop", **usage):
    """Answers as a stream if it is asked to."""

    def answer(path, body):
        said = {"role": "assistant", "content": "Half"}
        if not body.get("stream"):
            choice = {"index": 0, "message": said, "finish_reason": reason}
            return web.json_response(
                {"id": "c", "created": 1, "model": "m", "choices": [choice], "usage": USAGE | usage}
            )
        choices = {"index": 0, "delta": said}, {"index": 0, "delta": {}, "finish_reason": reason}
        chunks = [{"id": "c", "created": 1, "model": "m", "choices": [it]} for it in choices]
        chunks[-1]["usage"] = USAGE | usage
        events = "".join(f"data: {it}\n\n" for it in (*map(json.dumps, chunks), "[DONE]"))
        return web.Response(text=events, content_type="text/event-stream")

    return answer


@pytest.fixture
def provider(serve):
    """Gives the address of a server that answers so, and the list of what it is sent."""

    async def provider(answer):
        sent = []

        async def handle(request):
            sent.append((request.path, await request.json()))
            return answer(*sent[-1])

        return await serve(handle), sent

    return provider


@pytest.mark.parametrize("model_id", ["openai/m", "deepseek/m", "openrouter/m"])
@pytest.mark.parametrize("reason", ["error", "insufficient_system_resource"])
async def test_a_reply_that_the_provider_broke_off_is_no_answer(ask, provider, model_id, on_text, reason):
    url, _ = await provider(completion(reason))
    with pytest.raises(Failure) as caught:
        await ask(model_id, on_text, base_url=url, timeout=30)
    assert caught.value.fault is Fault.ERROR


async def test_mistrals_word_for_a_full_window_is_a_cut_off(ask, provider, on_text):
    url, _ = await provider(completion("model_length"))
    assert (await ask("openai/m", on_text, base_url=url)).finish_reason == "length"


def test_a_schema_is_loosened_into_what_openai_takes():
    by_id = {"properties": {"id": {"type": "integer"}}, "required": ["id"]}
    by_names = {"properties": {"id": {"type": ["array", "null"], "default": {"type": "array"}}}}
    schema = {"type": "object", "$defs": {"a": by_id}, "oneOf": [{"$ref": "#/$defs/a"}, by_names]}
    either = [{"type": "integer"}, by_names["properties"]["id"] | {"items": {}}]
    assert portable(schema) == {"type": "object", "$defs": {"a": by_id}, "properties": {"id": {"anyOf": either}}}
    assert portable({"type": "object"}) == {"type": "object", "properties": {}}


async def test_a_call_moves_to_the_responses_api_when_openai_says_so(ask, provider):
    def answer(path, body):
        if path != "/responses":
            refusal = "Function tools with reasoning_effort are not supported here. Please use /v1/responses instead."
            return web.json_response({"error": {"message": refusal}}, status=400)
        text = {"type": "output_text", "text": "Hi", "annotations": []}
        said = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
        usage = {"input_tokens": 5, "output_tokens": 1, "total_tokens": 6}
        return web.json_response({"id": "r", "created_at": 1, "status": "completed", "output": [said], "usage": usage})

    url, sent = await provider(answer)
    for name in ("gpt-5.6", "gpt-5.6", "gpt-5-codex"):
        reply = await ask(f"openai/{name}", base_url=url, request={"tools": [TOOL]})
        assert reply.message["content"] == "Hi" and reply.usage.usd
    assert [path for path, _ in sent] == ["/chat/completions", *["/responses"] * 3]
    body = sent[-1][1]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["tools"][0]["strict"], body["tools"][0]["parameters"]["properties"]["tags"]["items"]) == (False, {})


async def test_deepseek_is_asked_for_json_without_a_schema(ask, provider):
    url, sent = await provider(completion())
    await ask("deepseek/deepseek-flash", base_url=url, request={"schema": TOOL["parameters"]})
    assert sent[0][1]["response_format"] == {"type": "json_object"}


@pytest.mark.parametrize("model_id", ["ollama/m", "ollama_chat/m"])
async def test_ollama_may_not_cut_a_prompt(ask, provider, model_id):
    refusal = {"error": "the input length exceeds the context length"}
    url, sent = await provider(lambda path, body: web.json_response(refusal, status=400))
    with pytest.raises(Failure, match="exceeds the context length"):
        await ask(model_id, base_url=url, context=8192)
    [(_, body)] = sent
    assert (body["truncate"], body["shift"], body["options"]["num_ctx"]) == (False, False, 8192)


async def test_geminis_wait_is_read_from_its_body(ask, provider, on_text):
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "45.8s"}]
    refusal = {"error": {"code": 429, "message": "Quota exceeded", "status": "RESOURCE_EXHAUSTED", "details": details}}
    url, sent = await provider(lambda path, body: web.json_response(refusal, status=429))
    with pytest.raises(Failure, match=r"asks for a wait of 4\ds"):
        await ask("gemini/gemini-3.5-flash-lite", on_text, base_url=url, timeout=30)
    assert len(sent) == 1


def test_refusals_are_told_apart_by_their_words():
    large = "Request too large for model `m` in organization `o` on tokens per minute (TPM): Limit 8000, Requested 9000"
    for status in (413, 429):
        assert isinstance(failure := status_failure(status, large, {}), Overflow) and failure.window == 8000
    assert type(status_failure(429, large.replace("Request too large", "Rate limit reached"), {})) is Transient
    assert type(status_failure(400, "Your credit balance is too low to access the Anthropic API", {})) is Unfit
    assert type(status_failure(400, '{"error":{"code":"tool_use_failed"}}', {})) is Transient
    assert status_failure(429, "", {"retry-after-ms": "1500"}).retry_after == 1.5


async def test_reasoning_priority_and_a_stated_charge_are_paid_for(ask, provider, on_text):
    url, _ = await provider(completion(total_tokens=1110, cost=0.25))
    rates = PriceList().entry("openai/gpt-5.6")
    reply = await ask("openai/gpt-5.6", on_text, base_url=url, params={"service_tier": "priority"})
    usd = 100 * rates["input_cost_per_token_priority"] + 1010 * rates["output_cost_per_token_priority"]
    assert (reply.usage.output_tokens, reply.usage.usd) == (1010, pytest.approx(usd))
    assert (await ask("openrouter/maker/unlisted", on_text, base_url=url)).usage.usd == 0.25


def test_an_inputs_own_references_come_to_start_from_the_root():
    tree = {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"$ref": "#/$defs/leaf"}]}}
    schema = portable(object_schema({"tree": tree | {"$defs": {"leaf": {"type": "string"}}}}))
    assert schema["$defs"].keys() == {"tree", "tree_leaf"} and "$id" not in json.dumps(schema)
    assert [Schema(schema).problem({"tree": it}) is None for it in (["a", ["b"]], ["a", [1]])] == [True, False]
