"""An agent's `memory` setting."""

from pydantic import Field

from agentsd.manifests.fields import Duration, Params, Section


class MemorySettings(Section):
    """How an agent's conversations are distilled into summaries and preferences, and how much of those it is told."""

    model: str | None = Field(
        None,
        min_length=1,
        description="The model that distils: a Model's name or a litellm id. By default, the agent's.",
    )
    params: Params = Field({}, description="Overrides that Model's `params`, key by key.")
    idle: Duration = Field(1800.0, gt=0, description="A pause this long ends a conversation.")
    chunk_tokens: int = Field(
        2000, ge=200, le=100_000, description="About the most of a conversation that one call distils."
    )
    briefing_tokens: int = Field(
        1000, ge=0, le=100_000, description="The most that summaries and preferences add to a prompt. 0 adds nothing."
    )
