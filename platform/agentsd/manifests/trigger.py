"""The Trigger kind: what starts runs unattended."""

from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import Field, model_validator

from agentsd.contracts.runs import Overlap
from agentsd.manifests.deferred import deferred
from agentsd.manifests.fields import Channel, Duration, Manifest, Name, Prompt
from agentsd.manifests.schedule import KINDS, Schedule

if TYPE_CHECKING:
    from agentsd.manifests.webhook import Webhook
else:
    Webhook = deferred("webhook", "Webhook")

_SOURCES = ("webhook", *KINDS, "event")


class Trigger(Manifest):
    """Starts runs of an agent from a webhook, a schedule or an event. Its templates read `event` and `vars`."""

    kind: Literal["Trigger"] = Field(description="The kind of manifest.")
    webhook: Webhook | None = Field(None, description="Fires on a delivery.")
    cron: str | None = Field(None, description="Fires on a schedule: minute, hour, day of month, month, day of week.")
    every: Duration | None = Field(None, description="Fires at this interval, counted from midnight UTC, 1970-01-01.")
    at: str | None = Field(None, description="Fires once, at a time such as `2030-01-31T09:00`.")
    event: Channel | None = Field(None, description="Fires on each event that is sent on this channel.")
    timezone: str = Field("UTC", description="The IANA time zone in which `cron` and `at` are read.")
    catch_up: Literal["none", "last", "all"] = Field(
        "last", description="Which of the ticks that were missed, as while no server ran, are made up."
    )
    overlap: Overlap | None = Field(
        None,
        description="What to do while an earlier run has not ended. By default `skip` for a schedule, else `allow`.",
    )
    key: str | None = Field(None, description="A template. Only runs for which it gives the same text overlap.")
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
        if sum(getattr(self, source) is not None for source in _SOURCES) != 1:
            raise ValueError(f"a trigger has one of: {', '.join(_SOURCES)}")
        if "catch_up" in self.model_fields_set and not self.schedule:
            raise ValueError("`catch_up` is for a schedule: `cron`, `every` or `at`")
        if "timezone" in self.model_fields_set and self.every is not None:
            raise ValueError("`every` takes no `timezone`; for times of day, use `cron`")
        if self.key is not None and self.overlap_policy == "allow":
            raise ValueError("`key` says which runs overlap, so it needs `overlap`: skip, queue or replace")
        if (self.skill is None) == (self.message is None):
            raise ValueError("a trigger has either `skill` or `message`")
        if self.inputs and self.skill is None:
            raise ValueError("`with` gives a skill its inputs, so it needs `skill`")
        return self

    @property
    def schedule(self) -> Schedule | None:
        return Schedule.of(self.__dict__)

    @property
    def overlap_policy(self) -> Overlap:
        return self.overlap or ("skip" if self.schedule else "allow")

    @property
    def source(self) -> str:
        """What it fires on, in a few words."""
        return f"POST /hooks/{self.name}" if self.webhook else str(self.schedule or f"event {self.event}")
