"""The Model kind: a provider's model, and how to reach it."""

from typing import Annotated, Literal

from pydantic import Field

from agentsd.contracts.models import Capability
from agentsd.contracts.values import JsonObject
from agentsd.manifests.address import Address
from agentsd.manifests.fields import Duration, Manifest, Params, SecretName, Section


class Price(Section):
    """What a model costs, in US dollars per million tokens."""

    input: float = Field(ge=0, description="Dollars per million input tokens.")
    output: float = Field(ge=0, description="Dollars per million output tokens.")


class Model(Manifest):
    """A named model. The one named `default` serves every agent that names none."""

    kind: Literal["Model"] = Field(description="The kind of manifest.")
    model: str = Field(
        min_length=1,
        description="A litellm model id, such as `openai/gpt-4o-mini`, or `local/NAME` for embeddings in this process.",
    )
    base_url: Address | None = Field(None, description="Where to send calls, in place of the provider's own address.")
    secret: SecretName | None = Field(
        None,
        description="The name of the secret that holds the API key. Without it the provider's usual variable is "
        "used, unless `base_url` is set: another address gets only a key that is named here.",
    )
    params: Params = Field({}, description="Parameters of each call, such as `temperature`.")
    timeout: Duration = Field(600.0, gt=0, description="How long one call may take.")
    price: Price | None = Field(None, description="The model's price, where litellm's price list lacks it.")
    unit_price: float | None = Field(
        None,
        ge=0,
        description="For a model that is not priced by the token: US dollars per image, per minute transcribed, or "
        "per million characters spoken.",
    )
    default_for: list[Capability] = Field([], description="The capabilities that it serves when no model is named.")
    fallbacks: list[Annotated[str, Field(min_length=1)]] = Field(
        [], description="Models' names or litellm ids, tried in order when this model cannot answer."
    )
    concurrency: int = Field(256, ge=1, description="The most calls at once. The rest wait their turn.")
    context: int | None = Field(
        None, ge=256, description="The context window in tokens, where litellm's price list lacks it or is too high."
    )
    prompt_cache: bool = Field(True, description="Whether to ask for prompt caching where a provider needs asking.")

    @classmethod
    def undeclared(cls, model_id: str, **fields: object) -> "Model":
        """A model that no manifest declares."""
        return cls.model_validate({"kind": "Model", "name": "undeclared", "model": model_id} | fields)

    @property
    def provider(self) -> str:
        return self.model.partition("/")[0]

    def parameters(self, usual: JsonObject, given: JsonObject) -> JsonObject:
        """Its `params`, over the usual ones and under those of a call. A null one is left out."""
        return {name: value for name, value in (usual | self.params | given).items() if value is not None}
