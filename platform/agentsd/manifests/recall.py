"""How an agent's memory, or a Knowledge, is searched."""

from typing import Annotated, Literal

from pydantic import Field

from agentsd.manifests.fields import Section


class RecallSettings(Section):
    """The models that a search uses."""

    embedding: Annotated[str, Field(min_length=1)] | Literal[False] | None = Field(
        None,
        description="A Model's name or any litellm id, or `false` to search by words alone. By default, the Model "
        "with `default_for: [embedding]`, or else a local model if the extra `local` is installed.",
    )
    rerank: str | None = Field(
        None,
        min_length=1,
        description="A model that puts the best results in order: a chat model, or a cross-encoder as `local/NAME`.",
    )
