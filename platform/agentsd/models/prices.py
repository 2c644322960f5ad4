"""What a call cost, by its Model's `price` or by the price list that litellm bundles."""

import re
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, TypeAlias

import msgspec
from msgspec import Meta, Struct

from agentsd.contracts.models import Usage
from agentsd.contracts.values import JsonObject, decode
from agentsd.manifests.model import Model

_Count: TypeAlias = Annotated[int, Meta(ge=0, le=2**40)] | None
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class _CacheWrites(Struct, frozen=True):
    ephemeral_1h_input_tokens: _Count = None


class _PromptDetails(Struct, frozen=True):
    cached_tokens: _Count = None
    cache_creation_tokens: _Count = None
    cache_write_tokens: _Count = None
    cache_creation_token_details: _CacheWrites | None = None


class Tokens(Struct, frozen=True):
    """A completion's `usage`. The prompt's count includes what was read from a cache or written to one."""

    prompt_tokens: _Count = None
    completion_tokens: _Count = None
    prompt_tokens_details: _PromptDetails | None = None


class PriceList:
    """Reads the list from litellm's folder, without the seconds that importing litellm takes."""

    def __init__(self) -> None:
        spec = find_spec("litellm")
        assert spec and spec.origin
        source = Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
        self._entries = msgspec.json.decode(source, type=dict[str, msgspec.Raw])

    def lists(self, model_id: str) -> bool:
        return model_id in self._entries

    def entry(self, model_id: str) -> JsonObject | None:
        """The list names some models with their provider, and others without."""
        provider, _, name = model_id.partition("/")
        for key in (model_id, name):
            entry: JsonObject = decode(self._entries[key]) if key in self._entries else {}
            ours = key == model_id or entry.get("litellm_provider", "").startswith(provider)
            if ours and "input_cost_per_token" in entry and "output_cost_per_token" in entry:
                return entry
        return None

    def usage(self, model: Model, tokens: Tokens) -> Usage:
        read, written = tokens.prompt_tokens or 0, tokens.completion_tokens or 0
        if model.price:
            rates = {"input_cost_per_token": model.price.input / 1e6, "output_cost_per_token": model.price.output / 1e6}
        else:
            rates = self.entry(model.model) or {}
        # A server that reports no tokens has not said that the call was free.
        if not rates or not read + written:
            return Usage(read, written, model_calls=1, unpriced_calls=1)
        return Usage(read, written, _cost(rates, read, written, tokens.prompt_tokens_details), model_calls=1)


def _cost(rates: JsonObject, read: int, written: int, details: _PromptDetails | None) -> float:
    # Past a certain length of prompt, some models charge more for every token of the call.
    tiers = [(int(match[2]) * 1000, match[1]) for match in map(_TIER.fullmatch, rates) if match]
    _, tier = max((tier for tier in tiers if read > tier[0]), default=(0, ""))

    def rate(name: str, otherwise: float = 0.0) -> float:
        return float(rates[name + tier] if name + tier in rates else rates.get(name, otherwise))

    details = details or _PromptDetails()
    cached = min(details.cached_tokens or 0, read)
    stored = min(details.cache_creation_tokens or details.cache_write_tokens or 0, read - cached)
    stored_long = min((details.cache_creation_token_details or _CacheWrites()).ephemeral_1h_input_tokens or 0, stored)
    input_rate = rate("input_cost_per_token")
    store_rate = rate("cache_creation_input_token_cost", input_rate)
    return (
        (read - cached - stored) * input_rate
        + cached * rate("cache_read_input_token_cost", input_rate)
        + (stored - stored_long) * store_rate
        + stored_long * rate("cache_creation_input_token_cost_above_1hr", store_rate)
        + written * rate("output_cost_per_token")
    )
