import pytest
from aiohttp import web

from agentsd.contracts.errors import Failure
from agentsd.contracts.values import encode

CALL = {"id": "c", "type": "function", "function": {"name": "add", "arguments": "{}"}}
PROMPT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Add"}]
LOOP = {
    "messages": [
        *PROMPT,
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "1"},
    ],
    "tools": [{"name": "add", "description": "Adds.", "parameters": {"type": "object", "properties": {}}}],
}
CLAUDE = "anthropic/claude-haiku-4-5"


@pytest.fixture
async def breakpoints(ask, serve, secrets):
    """How many breakpoints a call puts on the wire."""
    secrets |= {"MY_KEY": "named-value", "AWS_REGION_NAME": "us-east-1"}
    bodies = []

    async def refuse(request):
        bodies.append(await request.text())
        return web.json_response({"error": {"message": "seen"}}, status=400)

    async def breakpoints(model_id, request, **fields):
        with pytest.raises(Failure, match="seen"):
            await ask(model_id, base_url=await serve(refuse), secret="MY_KEY", request=request, **fields)
        return bodies[-1].count('"cache_control"') + bodies[-1].count('"cachePoint"')

    return breakpoints


@pytest.mark.parametrize(
    "model_id",
    [CLAUDE, "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0", "openrouter/anthropic/claude-fable-5.2"],
)
async def test_a_loop_is_cached_at_its_system_prompt_and_its_last_two_ends(breakpoints, model_id):
    before = encode(LOOP)
    assert await breakpoints(model_id, LOOP) == 3
    assert encode(LOOP) == before


async def test_a_thread_is_cached(breakpoints):
    earlier = [[{"role": "user", "content": "Hello"}, {"role": "assistant", "content": "Hi"}]]
    assert await breakpoints(CLAUDE, {"messages": PROMPT, "earlier": earlier}) == 3


async def test_caching_is_not_asked_for_where_it_cannot_pay_or_is_off(breakpoints):
    assert await breakpoints(CLAUDE, {"messages": PROMPT}) == 0
    assert await breakpoints(CLAUDE, LOOP, prompt_cache=False) == 0
    assert await breakpoints("openai/gpt-5.4-mini", LOOP) == 0
