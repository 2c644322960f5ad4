"""A Toolset's `http`: an API's address and credentials, and its tools."""

import re
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import AfterValidator, Field, model_validator

from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.address import plain_address
from agentsd.manifests.fields import Identifier, SecretName, Section
from agentsd.manifests.masking import names_a_credential
from agentsd.manifests.sources.http_tool import HeaderName, HttpTool
from agentsd.manifests.sources.source import Source


def _base_url(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#@{}]+(/[^\s?#{}]*)?", url):
        raise ValueError("expected an http or https URL with no query or credentials, such as https://api.example.com")
    return url.rstrip("/")


def _no_credential(name: str) -> str:
    if names_a_credential(name):
        raise ValueError(f"a credential must not stand in a manifest; to send '{name}', name a secret under `auth`")
    return name


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]{0,99}", name):
        raise ValueError("a tool's name is up to 100 letters, digits, '-' and '_'")
    return name


ToolName: TypeAlias = Annotated[str, AfterValidator(_tool_name)]


class Auth(Section):
    """How a secret is sent. It goes only to the origin of `base_url`."""

    secret: SecretName = Field(description="The secret to send.")
    type: Literal["bearer", "header", "query", "basic", "url"] = Field(
        "bearer", description="Where it goes. With `url`, the secret is the base URL itself, as for a webhook."
    )
    name: HeaderName | None = Field(None, description="The header, by default `Authorization`, or the query parameter.")
    prefix: str = Field("", description="For `header`: a word to put before the secret, such as `Bot`.")
    user: str | None = Field(None, description="For `basic`: the user. Without it, the secret is `USER:PASSWORD`.")

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.type == "query" and not self.name:
            raise ValueError("`type: query` needs the parameter's `name`")
        for key, types in (("name", ("header", "query")), ("prefix", ("header",)), ("user", ("basic",))):
            if getattr(self, key) and self.type not in types:
                raise ValueError(f"`{key}` belongs with " + " or ".join(f"`type: {it}`" for it in types))
        return self


class HttpApi(Source):
    """What `http` and `openapi` both take."""

    base_url: Annotated[str, AfterValidator(_base_url), AfterValidator(plain_address)] | None = Field(
        None, description="What each tool's path follows. Its host may be a private address."
    )
    auth: Auth | None = Field(None, description="The secret to send with each request.")
    headers: dict[Annotated[HeaderName, AfterValidator(_no_credential)], str] = Field(
        {}, description="Headers to send with each request."
    )
    error: str | None = Field(
        None, description="For errors sent with status 200: a template that reads `body`, and gives a message if any."
    )
    unknown: str | None = Field(
        None, description="One expression: whether a write may have taken effect although `error` gave a message."
    )
    vars: dict[Identifier, Any] = Field(
        {}, description="Values that its tools' templates read as `vars.NAME`, ahead of the project's."
    )

    def secret_names(self) -> list[str]:
        return [self.auth.secret] if self.auth else []

    def destination(self) -> str:
        return self.base_url or f"the URL in {', '.join(self.secret_names())}"


class HttpSource(HttpApi):
    """An HTTP API, tool by tool."""

    tools: dict[ToolName, HttpTool] = Field(description="The tools, by name.")

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if (self.base_url is None) != (self.auth is not None and self.auth.type == "url"):
            raise ValueError("`http` needs either `base_url`, or `auth` with `type: url`")
        return self

    def specs(self, toolset: str) -> list[ToolSpec]:
        return [tool.spec(f"{toolset}.{name}") for name, tool in self.tools.items()]
