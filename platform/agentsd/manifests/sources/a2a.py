"""A Toolset's `a2a`."""

from typing import Self

from pydantic import Field, model_validator

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.address import Address
from agentsd.manifests.fields import SecretName
from agentsd.manifests.sources.source import Source
from agentsd.manifests.webhook import HeaderName

_SEND = object_schema(
    {
        "message": field("string", "What to ask or tell the agent.", minLength=1),
        "context": field("string", "The `context` of an earlier reply, to go on with that conversation."),
        "task": field("string", "The `task` of a reply whose state was `input_required`, to answer it."),
    },
    optional=("context", "task"),
)
_REPLY = object_schema(
    {
        "state": field("string", "Whether the agent is done.", enum=["completed", "input_required"]),
        "text": field("string", "Its answer, or what it needs to know."),
        "data": field("array", "The values that it sent beside the text."),
        "files": field("array", "The `name`, `media_type` and `url` of each file. None is fetched."),
        "context": field("string", "The conversation."),
        "task": field("string", "The task, if the agent made one."),
    }
)


class A2aSource(Source):
    """An agent elsewhere that speaks A2A, with the tool `send`."""

    url: Address = Field(description="The agent's address. Its card is at `.well-known/agent-card.json` below it.")
    description: str = Field(
        "Send a message to an agent elsewhere, and get its reply.",
        description="What models read of the tool. The card's words are not used, since they can change unreviewed.",
    )
    secret: SecretName | None = Field(None, description="The name of the secret that is sent to `url` as a token.")
    header: HeaderName | None = Field(
        None, description="A header to hold the bare secret, in place of `Authorization: Bearer`."
    )

    @model_validator(mode="after")
    def _header_has_a_secret(self) -> Self:
        if self.header and not self.secret:
            raise ValueError("`header` says where the `secret` goes, and there is none")
        return self

    def specs(self, toolset: str) -> list[ToolSpec]:
        return [
            ToolSpec(name=f"{toolset}.send", description=self.description, effect="write", input=_SEND, output=_REPLY)
        ]

    def secret_names(self) -> list[str]:
        return [self.secret] if self.secret else []

    def destination(self) -> str:
        return self.url
