"""The Trigger kind: what starts runs unattended."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from agentsd.manifests.fields import Manifest, Name, Prompt
from agentsd.manifests.webhook import Webhook


class Trigger(Manifest):
    """Starts runs of an agent from a webhook or a schedule. Its templates read `event` and `vars`."""

    kind: Literal["Trigger"] = Field(description="The kind of manifest.")
    webhook: Webhook | None = Field(None, description="Fires on a delivery.")
    cron: str | None = Field(None, description="Fires on a schedule: minute, hour, day of month, month, day of week.")
    timezone: str = Field("UTC", description="The IANA time zone in which `cron` is read.")
    when: str | bool = Field(True, description="One expression. No run starts unless it is true.")
    agent: str = Field(description="The agent to run.")
    skill: str | None = Field(None, description="The skill to run.")
    inputs: dict[str, Any] = Field({}, alias="with", description="The skill's inputs. Strings are templates.")
    message: Prompt | None = Field(None, description="In place of a skill: a message for the agent to answer.")
    thread: str | None = Field(None, description="The conversation that the run belongs to. A template.")
    user: str | None = Field(None, description="The user that the run acts for. A template.")
    renamed_from: Name | None = Field(None, description="Its former name, whose place in the schedule it takes over.")

    @model_validator(mode="after")
    def _one_source_and_one_job(self) -> Self:
        if (self.webhook is None) == (self.cron is None):
            raise ValueError("a trigger has either `webhook` or `cron`")
        if (self.skill is None) == (self.message is None):
            raise ValueError("a trigger has either `skill` or `message`")
        if self.inputs and self.skill is None:
            raise ValueError("`with` gives a skill its inputs, so it needs `skill`")
        return self
