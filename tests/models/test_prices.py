import pytest

from agentsd.manifests.model import Price
from agentsd.models.prices import PriceList


def used(prompt, completion, cached=0):
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }


async def test_a_declared_price_comes_before_the_list(ask, server):
    server.say("Hi", usage=used(1_000_000, 500_000))
    usage = (await ask("openai/gpt-5.4-mini", price=Price(input=2, output=10))).usage
    assert (usage.usd, usage.unpriced_calls) == (pytest.approx(7), 0)


@pytest.mark.parametrize(
    "tokens", [(1000, 100), (1000, 100, 800), (300_000, 100, 1000)], ids=["plain", "cached", "long"]
)
@pytest.mark.parametrize("name", ["gpt-5.4-mini", "gpt-5.4"])
async def test_the_cost_is_what_litellm_computes(ask, server, name, tokens):
    from agentsd.models.via_litellm.route import litellm

    server.say("Hi", usage=used(*tokens))
    expected = litellm.cost_per_token(name, usage_object=litellm.Usage(**used(*tokens)))
    assert (await ask(f"openai/{name}")).usage.usd == pytest.approx(sum(expected))


async def test_a_call_without_a_token_count_is_not_taken_for_free(ask, server, on_text):
    server.say("Hi", usage=None)
    assert (await ask("openai/gpt-5.4-mini", on_text)).usage.unpriced_calls == 1


def test_a_model_does_not_take_the_price_of_its_namesake_elsewhere():
    assert PriceList().entry("hosted_vllm/gpt-5.4-mini") is None


async def test_cached_tokens_and_latency_are_reported(ask, server, model_id, on_text):
    server.say("Hi", usage=used(1000, 10, cached=800))
    reply = await ask(model_id, on_text)
    assert (reply.usage + reply.usage).cached_tokens == 1600
    assert reply.seconds > 0


async def test_an_unpriced_model_is_warned_of_once_and_a_free_one_never(ask, server, model_id, caplog):
    for _ in range(2):
        server.say("Hi")
        await ask(model_id)
    server.say("Hi", usage=None)
    assert (await ask("openai/free", price=Price(input=0, output=0))).usage.unpriced_calls == 0
    (warning,) = [record.getMessage() for record in caplog.records if record.name == "agentsd.models"]
    assert f"{model_id} has no known price" in warning
    assert "set `price`" in warning


def test_the_responses_api_has_the_models_price():
    assert PriceList().listing("openai/responses/gpt-5.4-mini") == PriceList().listing("openai/gpt-5.4-mini")
