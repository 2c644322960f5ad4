"""Where alerts go."""

from typing import Literal, Self, TypeAlias, get_args
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from agentsd.contracts.durations import rate
from agentsd.contracts.servers import is_web_address
from agentsd.manifests.fields import Name, Rate, SecretName, Section
from agentsd.manifests.masking import hide_keys

Occasion: TypeAlias = Literal["failed", "waiting", "budget", "trigger_failed", "skipping", "health"]
Format: TypeAlias = Literal["plain", "slack", "discord"]


class Alert(Section):
    """A webhook that is told when something needs a person."""

    name: Name | None = Field(None, description="What logs and metrics call this receiver.")
    url: str | None = Field(None, description="Where alerts are posted. With a user, a query or a key, use `secret`.")
    secret: SecretName | None = Field(None, description="In place of `url`: the name of a secret that holds it.")
    format: Format = Field("plain", description="The body: plain JSON, or a message for Slack or Discord.")
    on: list[Occasion] = Field(
        list(get_args(Occasion)), min_length=1, description="The occasions to tell of. `failed` includes `budget`."
    )
    agents: list[Name] = Field([], description="Only these agents' runs and triggers. By default, those of all.")
    environments: list[Name] = Field([], description="Only in these environments. By default, in all.")
    limit: Rate = Field("10/minute", description="The most messages. What is held back follows as one summary.")
    skips: int = Field(3, ge=1, description="How many ticks in a row a schedule skips before `skipping`.")

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.url is None) == (self.secret is None):
            raise ValueError("an alert has either `url` or `secret`")
        if self.url is not None and not is_web_address(self.url):
            raise ValueError("an alert's `url` starts with http:// or https:// and a host")
        return self

    @model_validator(mode="after")
    def _holds_no_credential(self) -> Self:
        """Whoever may read a plan or a revision sees the `url`."""
        parts = urlsplit(self.url or "")
        if "@" in parts.netloc or parts.query or hide_keys(parts.path) != parts.path:
            raise ValueError(
                "an alert's `url` is shown in plans, so it may hold no user, query or key; "
                "put the URL in a secret, and name that under `secret`"
            )
        return self

    @model_validator(mode="after")
    def _may_send(self) -> Self:
        if not 0 < rate(self.limit)[0] <= 1_000_000:
            raise ValueError("an alert's `limit` allows from 1 to 1,000,000 messages")
        return self
