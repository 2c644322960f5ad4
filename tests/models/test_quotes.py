"""Quotes, and the caps on output that make them bounds."""

import pytest

from agentsd.contracts.errors import Failure
from agentsd.contracts.models import ModelRequest
from agentsd.manifests.model import Model, Price

LISTED = "openai/gpt-5.4-mini"


def saying(content, **fields):
    return ModelRequest(messages=[{"role": "user", "content": content}], **fields)


@pytest.mark.parametrize(
    ("model_id", "params", "asked", "cap"),
    [
        ("openai/local", {}, {}, {}),
        ("hosted_vllm/local", {}, {}, {}),
        (LISTED, {}, {}, {"max_completion_tokens": 16_384}),
        ("openai/gpt-4", {}, {}, {"max_completion_tokens": 4096}),
        ("groq/openai/gpt-oss-120b", {}, {}, {"max_tokens": 16_384}),
        ("openai/local", {}, {"max_output": 50}, {"max_tokens": 50}),
        ("hosted_vllm/local", {"max_tokens": 99}, {"max_output": 50}, {"max_tokens": 50}),
        ("openai/local", {"max_tokens": 20}, {"max_output": 50}, {"max_tokens": 20}),
        (LISTED, {}, {"max_output": 50}, {"max_completion_tokens": 50}),
        ("openai/local", {"max_completion_tokens": 9}, {"params": {"max_tokens": 70}}, {"max_tokens": 70}),
    ],
)
async def test_the_cap_that_is_sent_is_the_one_quoted(gateway, server, model_id, params, asked, cap):
    models, request = [Model.undeclared(model_id, base_url=server.url, params=params)], saying("Hello", **asked)
    server.say("Hi")
    await gateway.complete(models, request)
    assert {name: value for name, value in server.requests[0].items() if name.startswith("max_")} == cap
    assert (await gateway.quote(models, request)).output_tokens == next(iter(cap.values()), 16_384)


async def test_the_default_cap_leaves_room_for_thinking(gateway):
    model = Model.undeclared("anthropic/claude-haiku-4-5", params={"thinking": {"budget_tokens": 20_000}})
    assert (await gateway.quote([model], saying("Hello"))).output_tokens == 36_384


async def test_a_cap_that_is_no_number_is_named(gateway):
    with pytest.raises(Failure, match="max_tokens must be a whole number"):
        await gateway.quote([Model.undeclared(LISTED)], saying("Hello", params={"max_tokens": "many"}))


async def test_the_dearest_model_is_quoted_and_an_unknown_price_is_zero(gateway):
    unknown, dear = Model.undeclared("openai/a"), Model.undeclared("openai/b", price=Price(input=100, output=200))
    quote = await gateway.quote([unknown, dear, Model.undeclared(LISTED)], saying("word " * 1000))
    assert 1000 < quote.input_tokens < 2000
    assert (quote.input_usd, quote.usd_per_output_token) == pytest.approx((quote.input_tokens / 1e4, 2e-4))
    quote = await gateway.quote([unknown], saying("Hello"))
    assert (quote.input_usd, quote.usd_per_output_token) == (0, 0)


async def test_input_is_counted_after_fitting_and_by_its_kind(gateway):
    async def tokens(request):
        return (await gateway.quote([Model.undeclared("openai/m", context=8000)], request)).input_tokens

    earlier = [[{"role": "user", "content": "x" * 999}, {"role": "assistant", "content": "y"}]] * 500
    assert 4000 < await tokens(saying("Hello", earlier=earlier)) <= 6000
    assert await tokens(saying("語" * 1000)) > 1000
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 1_000_000}}
    assert 1500 < await tokens(saying([image])) < 2500
