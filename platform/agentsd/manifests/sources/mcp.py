"""A Toolset's `mcp`."""

import shlex
from typing import Annotated, ClassVar, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from agentsd.contracts.channels import RESERVED
from agentsd.contracts.tools import Effect, OnUnknown
from agentsd.manifests.fields import Channel, Duration, Names, ProjectPath, SecretName, Section
from agentsd.manifests.sources.source import Source
from agentsd.manifests.webhook import HeaderName

_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]
_OWN_KEYS = {"command": ("args", "env", "cwd"), "url": ("secret", "header", "headers")}


class McpOverride(Section):
    """What holds for a tool, whatever its server says."""

    effect: Effect | None = Field(None, description="Decides whether a call that was cut short is made again.")
    description: str | None = Field(None, description="What models read, in place of the server's words.")
    timeout: Duration | None = Field(None, gt=0, description="How long a call may take.")
    on_unknown: OnUnknown | None = Field(None, description="What follows when a `write` may or may not have happened.")


class McpNotifications(Section):
    """Makes the server's notifications events, for triggers."""

    channel: Channel = Field(description="What a Trigger names as its `event`.")
    resources: Names = Field([], description="The URIs of resources to subscribe to.")
    methods: Names = Field(
        ["notifications/resources/*"], description="The notifications to pass on, as names or globs."
    )

    @field_validator("channel")
    @classmethod
    def _not_reserved(cls, channel: str) -> str:
        if channel.startswith(RESERVED):
            raise ValueError(f"channels that start with '{RESERVED}' are the platform's own")
        return channel


class McpSource(Source):
    """An MCP server: a program to start, or an address."""

    locked: ClassVar[bool] = True

    command: _Text | None = Field(None, min_length=1, description="A program that speaks MCP over stdio.")
    args: list[_Text] = Field([], description="Its arguments. No shell reads them.")
    env: dict[_Variable, _Text] = Field(
        {}, description="Plain values for its environment. The Toolset's `secrets` are added under their names."
    )
    cwd: ProjectPath | None = Field(None, description="The folder that it starts in. Default: the project's root.")
    url: str | None = Field(None, description="A server that speaks streamable HTTP.")
    secret: SecretName | None = Field(None, description="The name of the secret that is sent to `url` as a token.")
    header: HeaderName | None = Field(
        None, description="A header to hold the bare secret, in place of `Authorization: Bearer`."
    )
    headers: dict[HeaderName, Annotated[str, Field(pattern=r"^[ -~]*$")]] = Field(
        {}, description="Plain headers for each request."
    )
    startup_timeout: Duration = Field(60.0, gt=0, description="How long it may take to start and list its tools.")
    tools: Names = Field(["*"], min_length=1, description="The tools to take, as names or globs.")
    trust_hints: bool = Field(
        False, description="Take effects from the server's `readOnlyHint` and `idempotentHint`. Else all are `write`."
    )
    overrides: dict[str, McpOverride] = Field(
        {}, description="By name or glob. Where several match, a name wins, then the longest glob."
    )
    notifications: McpNotifications | None = Field(None, description="Turns its notifications into events.")

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or min(url) <= " ":
                raise ValueError("expected an address that starts with http:// or https://, with no spaces")
            if parts.username is not None:
                raise ValueError("an address holds no password; name the token under `secret`")
        return url

    @model_validator(mode="after")
    def _has_one_transport(self) -> Self:
        if (self.command is None) == (self.url is None):
            raise ValueError("an MCP server has either a `command` or a `url`")
        other = "url" if self.command else "command"
        if stray := next((key for key in _OWN_KEYS[other] if getattr(self, key)), None):
            hint = "; list a program's secrets under the Toolset's `secrets`" if stray == "secret" else ""
            raise ValueError(f"`{stray}` goes with `{other}`{hint}")
        if self.header and not self.secret:
            raise ValueError("`header` says where the `secret` goes, and there is none")
        if any(name.lower() == "authorization" for name in self.headers):
            raise ValueError("a manifest holds no token; name it under `secret`")
        return self

    def secret_names(self) -> list[str]:
        return [self.secret] if self.secret else []

    def destination(self) -> str:
        return self.url or f"the program `{shlex.join([self.command or '', *self.args])}`, which runs with no sandbox"
