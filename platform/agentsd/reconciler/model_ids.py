"""What litellm's price list says of the model ids in manifests. The list is read only when it is needed."""

from difflib import get_close_matches
from functools import cached_property

from agentsd.models.prices import PriceList


class ModelIds:
    def knows(self, model_id: str) -> bool:
        """Any `provider/model` may exist. A bare id that litellm does not list is a Model's name misspelt."""
        return "/" in model_id or model_id == "default" or self._listed.lists(model_id)

    def provider_meant(self, provider: str) -> str | None:
        """The listed provider that this one looks like a misspelling of."""
        from agentsd.models.providers import DEFAULT_MODELS

        if provider == "local":
            return None
        if any(usual.startswith(f"{provider}/") for _, usual in DEFAULT_MODELS) or provider in self._listed.providers:
            return None
        return next(iter(get_close_matches(provider.lower(), sorted(self._listed.providers), 1, 0.8)), None)

    @cached_property
    def _listed(self) -> PriceList:
        return PriceList()
