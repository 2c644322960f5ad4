"""The list of prices and limits that litellm bundles."""

import re
from collections.abc import Mapping
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path

import msgspec
from msgspec import Struct

from agentsd.contracts.values import JsonObject, decode

INPUT_RATE, OUTPUT_RATE = "input_cost_per_token", "output_cost_per_token"

_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")
_MEDIA_MODES = ("audio_speech", "audio_transcription", "image_generation")


class Listing(Struct, frozen=True):
    """What the price list says of a model. All is empty for one that it lacks."""

    provider: str | None = None
    context: int | None = None
    max_output: int | None = None
    caches: bool = False
    rates: JsonObject = {}
    tiers: tuple[tuple[int, str], ...] = ()
    """Past these lengths of prompt, longest first, every token of a call is charged at the rates with that suffix."""

    def with_params(self, params: JsonObject) -> "Listing":
        """The rates for a call with these parameters."""
        if params.get("service_tier") != "priority":
            return self
        dearer = {name.removesuffix("_priority"): it for name, it in self.rates.items() if name.endswith("_priority")}
        return msgspec.structs.replace(self, rates=self.rates | dearer)


@cache
def _read_list() -> Mapping[str, msgspec.Raw]:
    """From litellm's folder, without the seconds that importing litellm takes."""
    spec = find_spec("litellm")
    assert spec and spec.origin
    source = Path(spec.origin).with_name("model_prices_and_context_window_backup.json").read_bytes()
    return msgspec.json.decode(source, type=dict[str, msgspec.Raw])


class PriceList:
    def __init__(self) -> None:
        self._entries = _read_list()

    @cached_property
    def providers(self) -> set[str]:
        named = {decode(entry).get("litellm_provider", "") for entry in self._entries.values()}
        return named | {key.partition("/")[0] for key in self._entries if "/" in key}

    def lists(self, model_id: str) -> bool:
        return model_id in self._entries

    def entry(self, model_id: str) -> JsonObject | None:
        """The list names some models with their provider, and others without."""
        provider, _, name = model_id.partition("/")
        for key in (model_id, name, name.removeprefix("responses/").removeprefix("converse/")):
            entry: JsonObject = decode(self._entries[key]) if key in self._entries else {}
            ours = key == model_id or entry.get("litellm_provider", "").startswith(provider)
            by_token = INPUT_RATE in entry and (OUTPUT_RATE in entry or entry.get("mode") == "embedding")
            if ours and (by_token or entry.get("mode") in _MEDIA_MODES):
                return entry
        return None

    def listing(self, model_id: str) -> Listing:
        entry = self.entry(model_id)
        if entry is None:
            return Listing()
        sizes = {name: value for name, value in entry.items() if isinstance(value, int) and value > 0}
        tiers = [(int(match[2]) * 1000, match[1]) for match in map(_TIER.fullmatch, entry) if match]
        return Listing(
            provider=entry.get("litellm_provider"),
            context=sizes.get("max_input_tokens"),
            max_output=sizes.get("max_output_tokens"),
            caches=bool(entry.get("supports_prompt_caching")),
            rates=entry,
            tiers=tuple(sorted(tiers, reverse=True)),
        )
