"""How a webhook's deliveries are checked and answered."""

from typing import Literal, Self

from pydantic import Field, model_validator

from agentsd.manifests.fields import Duration, SecretName, Section


class Webhook(Section):
    """Starts a run for each delivery to `POST /hooks/NAME`."""

    verify: Literal["github", "none"] = Field(description="How a delivery proves its sender. `none` lets anyone in.")
    secret: SecretName | None = Field(None, description="The name of the secret that deliveries are signed with.")
    wait: Duration | None = Field(
        None, gt=0, le=600, description="Answers with the run's output, if the run ends within this long."
    )

    @model_validator(mode="after")
    def _has_its_secret(self) -> Self:
        if self.verify != "none" and not self.secret:
            raise ValueError(f"`verify: {self.verify}` needs `secret`")
        if self.verify == "none" and self.secret:
            raise ValueError("`verify: none` checks nothing, so it takes no `secret`")
        return self
