"""The Model kind: a provider's model, and how to reach it."""

from typing import Literal
from urllib.parse import urlsplit

from pydantic import Field, field_validator

from agentsd.manifests.fields import Duration, Manifest, Params, SecretName, Section


class Price(Section):
    """What a model costs, in US dollars per million tokens."""

    input: float = Field(ge=0, description="Dollars per million input tokens.")
    output: float = Field(ge=0, description="Dollars per million output tokens.")


class Model(Manifest):
    """A named model. The one named `default` serves every agent that names none."""

    kind: Literal["Model"] = Field(description="The kind of manifest.")
    model: str = Field(min_length=1, description="A litellm model id, such as `openai/gpt-4o-mini`.")
    base_url: str | None = Field(None, description="Where to send calls, in place of the provider's own address.")
    secret: SecretName | None = Field(
        None,
        description="The name of the secret that holds the API key. Without it the provider's usual variable is "
        "used, unless `base_url` is set: another address gets only a key that is named here.",
    )
    params: Params = Field({}, description="Parameters of each call, such as `temperature`.")
    timeout: Duration = Field(600.0, gt=0, description="How long one call may take.")
    price: Price | None = Field(None, description="The model's price, where litellm's price list lacks it.")

    @classmethod
    def undeclared(cls, model_id: str, **fields: object) -> "Model":
        """A model that no manifest declares."""
        return cls.model_validate({"kind": "Model", "name": "undeclared", "model": model_id} | fields)

    @field_validator("base_url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("expected an address that starts with http:// or https://")
        if parts.port == 0 or parts.fragment or any(character <= " " for character in url):
            raise ValueError("an address holds no spaces, no '#' and no port 0")
        if parts.username is not None or parts.query:
            raise ValueError("an address holds no password or query; name the key under `secret`")
        return url
