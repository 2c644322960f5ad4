"""What a call costs, by its Model's `price` or by the price list."""

from collections.abc import Callable
from typing import Annotated, NamedTuple, TypeAlias

from msgspec import Meta, Struct

from agentsd.contracts.models import Usage
from agentsd.contracts.values import Json
from agentsd.manifests.model import Model
from agentsd.models.prices import INPUT_RATE, OUTPUT_RATE, Listing
from agentsd.models.routes import Task

Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**40)] | None
_Rate: TypeAlias = Callable[[str, float], float]
"""Dollars per token, by the name of the rate and what to take if there is none."""


class _Tariff(NamedTuple):
    """The price list's names for a task's rates. The first of each that a model has counts."""

    unit: tuple[str, ...]
    input: tuple[str, ...]
    output: tuple[str, ...]
    units_priced: float
    """How many units a Model's `unit_price` buys."""


_TARIFFS = {
    "speech": _Tariff(("input_cost_per_character",), (INPUT_RATE,), ("output_cost_per_audio_token", OUTPUT_RATE), 1e6),
    "transcription": _Tariff(
        ("input_cost_per_second",), ("input_cost_per_audio_token", INPUT_RATE), (OUTPUT_RATE,), 60
    ),
    "image": _Tariff(
        ("output_cost_per_image", "input_cost_per_image"), (INPUT_RATE,), ("output_cost_per_image_token",), 1
    ),
}


class Work(NamedTuple):
    """How much a call with sound or pictures does, in both the ways that such models are priced."""

    units: float
    """Characters spoken, seconds transcribed or images made."""
    input_tokens: int
    output_tokens: int
    counted: bool = False
    """Whether the tokens are the provider's count, and not a guess."""


class _CacheWrites(Struct, frozen=True):
    ephemeral_1h_input_tokens: Count = None


class _PromptDetails(Struct, frozen=True):
    cached_tokens: Count = None
    cache_creation_tokens: Count = None
    cache_write_tokens: Count = None
    cache_creation_token_details: _CacheWrites | None = None


class _CostDetails(Struct, frozen=True):
    upstream_inference_cost: Json = None


class Tokens(Struct, frozen=True):
    """A completion's `usage`. The prompt's count includes what was read from a cache or written to one."""

    prompt_tokens: Count = None
    completion_tokens: Count = None
    total_tokens: Count = None
    prompt_tokens_details: _PromptDetails | None = None
    cost: Json = None
    """What OpenRouter or xAI charged, in dollars. litellm works it out from xAI's ticks."""
    is_byok: Json = None
    """OpenRouter used the account's own key at the provider, so `cost` is only its fee."""
    cost_details: _CostDetails | None = None

    @property
    def charge(self) -> float | None:
        served = (self.cost_details or _CostDetails()).upstream_inference_cost if self.is_byok else self.cost
        fee = self.cost if self.is_byok and isinstance(self.cost, float) else 0
        return served + fee if isinstance(served, float) and served > 0 else None


def usage(model: Model, listing: Listing, tokens: Tokens) -> Usage:
    read = tokens.prompt_tokens or 0
    # The compatible APIs of xAI and Gemini count a model's reasoning only in the total.
    written = max(tokens.completion_tokens or 0, (tokens.total_tokens or 0) - read if read else 0)
    details = tokens.prompt_tokens_details or _PromptDetails()
    cached = min(details.cached_tokens or 0, read)
    if model.provider in ("openrouter", "xai") and not model.price and tokens.charge:
        return Usage(read, written, tokens.charge, model_calls=1, cached_tokens=cached)
    free = model.price is not None and not model.price.input + model.price.output
    # A server that reports no tokens has not said that the call was free.
    if not free and not ((model.price or listing.rates) and read + written):
        return Usage(read, written, model_calls=1, unpriced_calls=1, cached_tokens=cached)
    usd = _cost(_rates(model, listing, read), read, written, cached, details)
    return Usage(read, written, usd, model_calls=1, cached_tokens=cached)


def media_usage(model: Model, listing: Listing, task: Task, work: Work) -> Usage:
    """By the token if the provider counted them or the model has no other price, and otherwise by the unit."""
    tariff = _TARIFFS[task]
    per_unit, per_input, per_output = (
        next((float(listing.rates[name]) for name in names if listing.rates.get(name)), None) for names in tariff[:3]
    )
    if model.unit_price is not None:
        per_unit, per_output = model.unit_price / tariff.units_priced, None
    elif model.price:
        per_unit, per_input, per_output = None, model.price.input / 1e6, model.price.output / 1e6

    if per_output is not None and (work.counted or per_unit is None):
        usd = work.input_tokens * (per_input or 0) + work.output_tokens * per_output
        return Usage(work.input_tokens, work.output_tokens, usd, model_calls=1)
    tokens = (work.input_tokens, work.output_tokens) if work.counted else (0, 0)
    return Usage(*tokens, work.units * (per_unit or 0), model_calls=1, unpriced_calls=int(per_unit is None))


def highest_rates(model: Model, listing: Listing, read: int, *, caching: bool) -> tuple[float, float]:
    """The most that an input token and an output token cost with a prompt this long. Zero where it is unknown."""
    rate = _rates(model, listing, read)
    store_rate = rate("cache_creation_input_token_cost", 0) if caching else 0
    return max(rate(INPUT_RATE, 0), store_rate), rate(OUTPUT_RATE, 0)


def _rates(model: Model, listing: Listing, read: int) -> _Rate:
    rates, tier = listing.rates, next((suffix for length, suffix in listing.tiers if read > length), "")
    if model.price:
        rates = {INPUT_RATE: model.price.input / 1e6, OUTPUT_RATE: model.price.output / 1e6}
    return lambda name, otherwise: float(rates[name + tier] if name + tier in rates else rates.get(name, otherwise))


def _cost(rate: _Rate, read: int, written: int, cached: int, details: _PromptDetails) -> float:
    stored = min(details.cache_creation_tokens or details.cache_write_tokens or 0, read - cached)
    stored_long = min((details.cache_creation_token_details or _CacheWrites()).ephemeral_1h_input_tokens or 0, stored)
    input_rate = rate(INPUT_RATE, 0)
    store_rate = rate("cache_creation_input_token_cost", input_rate)
    return (
        (read - cached - stored) * input_rate
        + cached * rate("cache_read_input_token_cost", input_rate)
        + (stored - stored_long) * store_rate
        + stored_long * rate("cache_creation_input_token_cost_above_1hr", store_rate)
        + written * rate(OUTPUT_RATE, 0)
    )
