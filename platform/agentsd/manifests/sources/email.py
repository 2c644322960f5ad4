"""A Toolset's `email`."""

import re
from email.utils import parseaddr

from pydantic import Field, field_validator

from agentsd.contracts.files import files_field
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.fields import SecretName
from agentsd.manifests.sources.source import Source

_ATOM = r"[a-z0-9#$&'*+/=^_`{}~-]+"
ADDRESS = re.compile(rf"{_ATOM}(\.{_ATOM})*@[a-z0-9-]+(\.[a-z0-9-]+)*", re.ASCII | re.IGNORECASE)
"""An address that can be read in only one way. Quotes, `%` and `!` could have a server pass the message on."""


def _addresses(description: str, **keywords: object) -> JsonObject:
    one = {"type": "string", "maxLength": 254}
    return one | {"type": ["string", "array"], "description": description, "items": one, "maxItems": 100, **keywords}


_INPUT = object_schema(
    {
        "to": _addresses("One or more bare addresses, such as ann@example.com, with no names."),
        "subject": field("string", "One line.", maxLength=900),
        "text": field("string", "The message, as plain text.", maxLength=1_000_000),
        "html": field("string", "The message as HTML, beside `text` or in its place.", maxLength=1_000_000),
        "cc": _addresses("Addresses that get a copy.", default=[]),
        "bcc": _addresses("Addresses that get a copy, unseen by the others.", default=[]),
        "reply_to": _addresses("Where replies should go.", default=[]),
        "attachments": files_field("Files to attach", maxItems=20, default=[]),
    },
    optional=("text", "html"),
)
_REFUSAL = object_schema({"address": {"type": "string"}, "reason": {"type": "string"}})
_OUTPUT = object_schema(
    {
        "message_id": field("string", "The message's Message-ID."),
        "accepted": field("array", "The recipients that the server took it for.", items={"type": "string"}),
        "refused": field("array", "The recipients that will not get it.", items=_REFUSAL),
    }
)


class EmailSource(Source):
    """An SMTP server, with the tool `send`."""

    secret: SecretName = Field(
        description="The secret that holds the address, as smtp://USER:PASSWORD@HOST:587, or smtps://… for port 465."
    )
    sender: str | None = Field(
        None, alias="from", description="The sender, such as `Reports <bot@acme.com>`. Default: the user's name."
    )
    tls: bool = Field(True, description="Whether smtp:// must use STARTTLS. Without it, only loopback gets a password.")

    @field_validator("sender")
    @classmethod
    def _one_mailbox(cls, sender: str | None) -> str | None:
        if sender is not None and not (sender.isprintable() and ADDRESS.fullmatch(parseaddr(sender)[1])):
            raise ValueError("expected one address, such as bot@acme.com or Reports <bot@acme.com>")
        return sender

    def specs(self, toolset: str) -> list[ToolSpec]:
        name = f"{toolset}.send"
        return [ToolSpec(name=name, description="Send an email.", effect="write", input=_INPUT, output=_OUTPUT)]

    def secret_names(self) -> list[str]:
        return [self.secret]

    def destination(self) -> str:
        return f"the mail server that {self.secret} names" + ("" if self.tls else ", without TLS")
