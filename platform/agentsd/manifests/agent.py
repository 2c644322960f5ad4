"""The Agent kind."""

from typing import Annotated, Literal

from pydantic import Discriminator, Field, Tag, field_validator

from agentsd.manifests.fields import Duration, Manifest, Name, Params, ProjectPath, Prompt, Section
from agentsd.manifests.grant import Rule
from agentsd.manifests.memory import MemorySettings
from agentsd.manifests.recall import RecallSettings


class Budget(Section):
    """The most that may be used, together with the agents that are called."""

    usd: float | None = Field(None, ge=0, description="US dollars spent on models.")
    tokens: int | None = Field(None, ge=0, description="Input and output tokens.")
    steps: int | None = Field(None, ge=0, description="Model calls and tool calls.")
    time: Duration | None = Field(None, gt=0, description="Time spent working. Waiting does not count.")


class Agent(Manifest):
    """An agent: its model, its instructions, and what it may do."""

    kind: Literal["Agent"] = Field(description="The kind of manifest.")
    model: str | None = Field(
        None, min_length=1, description="A Model's name or any litellm id. By default, the Model named `default`."
    )
    params: Params = Field({}, description="Overrides the Model's `params`, key by key.")
    instructions: Prompt = Field("", description="The system prompt. A template that reads `vars` and `run`.")
    workspace: ProjectPath | None = Field(
        None,
        description="The root of its `fs.*` tools, which all its users share. By default, each has a private folder.",
    )
    skills: list[str] = Field([], description="The skills it may run. Its model is offered each as `skill.NAME`.")
    grants: list[
        Annotated[
            Annotated[str, Tag("str")] | Annotated[Rule, Tag("Rule")],
            Discriminator(lambda entry: "str" if isinstance(entry, str) else "Rule"),
        ]
    ] = Field([], description="What it may do: rules, and Grants by name.")
    budget: Budget = Field(Budget(), description="The most that one run may use.")
    daily_budget: Budget = Field(Budget(), description="The most that all its runs may use in a day, by UTC.")
    concurrency: int = Field(128, ge=1, le=100_000, description="The most runs that work at once. Others queue.")
    workspace_per_run: bool = Field(False, description="Gives each run its own folder, `runs/ID` in the workspace.")
    on_start: str | None = Field(None, description="A skill to run when a server starts, or `platform start` does.")
    on_stop: str | None = Field(None, description="A skill to run when a server stops, or `platform stop` does.")
    on_failure: str | None = Field(
        None, description="A skill to run when a run fails. It may declare the inputs `run`, `error` and `skill`."
    )
    memory: MemorySettings | None = Field(None, description="Distils its conversations, and briefs it from them.")
    recall: RecallSettings = Field(RecallSettings(), description="How its memory is searched.")
    max_steps: int = Field(50, ge=1, description="The most model calls in answer to one message.")
    max_tools: int = Field(
        40,
        ge=2,
        le=128,
        description="The most tools that its model is offered at once. With more, it gets those that best fit the "
        "prompt, and a search for the rest.",
    )
    renamed_from: Name | None = Field(None, description="Its former name, whose memory and history it takes over.")

    @field_validator("name")
    @classmethod
    def _not_a_tool(cls, name: str) -> str:
        if name == "spawn":
            raise ValueError("`agent.spawn` is a built-in tool, so no agent can have this name")
        return name

    @property
    def hooks(self) -> dict[str, str]:
        """The skills that it runs unasked, by when it does."""
        skills = {"on_start": self.on_start, "on_stop": self.on_stop, "on_failure": self.on_failure}
        return {hook: skill for hook, skill in skills.items() if skill}
