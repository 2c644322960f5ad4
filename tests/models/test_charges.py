"""What a provider says that it charged."""

import pytest

from agentsd.models.prices import PriceList
from tests.models.test_providers import completion
from tests.models.test_providers import provider as provider


async def test_xai_counts_reasoning_apart_and_states_its_charge_in_ticks(ask, provider, on_text):
    reasoned = {"total_tokens": 410, "completion_tokens_details": {"reasoning_tokens": 300}}
    rates = PriceList().entry("xai/grok-4.3")
    listed = 100 * rates["input_cost_per_token"] + 310 * rates["output_cost_per_token"]
    for stated, usd in (({}, listed), ({"cost_in_usd_ticks": 37_756_000}, 0.0037756)):
        url, _ = await provider(completion(**reasoned, **stated))
        usage = (await ask("xai/grok-4.3", on_text, base_url=url)).usage
        assert (usage.output_tokens, usage.usd) == (310, pytest.approx(usd))


async def test_openrouters_fee_is_not_taken_for_the_whole_charge(ask, provider, on_text):
    upstream = {"cost_details": {"upstream_inference_cost": 0.2}}
    for stated, usd, unpriced in (
        ({"cost": 0.01, "is_byok": True, **upstream}, 0.21, 0),
        ({"cost": 0.2, "is_byok": False, **upstream}, 0.2, 0),
        ({"cost": 0.01, "is_byok": True}, 0, 1),
    ):
        url, _ = await provider(completion(**stated))
        usage = (await ask("openrouter/maker/unlisted", on_text, base_url=url)).usage
        assert (usage.usd, usage.unpriced_calls) == (pytest.approx(usd), unpriced)
