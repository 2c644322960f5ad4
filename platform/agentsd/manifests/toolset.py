"""The Toolset kind: a source of tools."""

from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from agentsd.manifests.deferred import deferred
from agentsd.manifests.fields import Duration, Manifest, Name, ProjectPath, SecretName
from agentsd.manifests.sources.source import Source

if TYPE_CHECKING:
    from agentsd.manifests.sources.a2a import A2aSource
    from agentsd.manifests.sources.email import EmailSource
    from agentsd.manifests.sources.http import HttpSource
    from agentsd.manifests.sources.mcp import McpSource
    from agentsd.manifests.sources.openapi import OpenApiSource
    from agentsd.manifests.sources.postgres import PostgresSource
    from agentsd.manifests.sources.remote import RemoteSource
    from agentsd.manifests.sources.s3 import S3Source
    from agentsd.manifests.sources.web import WebSource
else:
    A2aSource = deferred("sources.a2a", "A2aSource")
    EmailSource = deferred("sources.email", "EmailSource")
    HttpSource = deferred("sources.http", "HttpSource")
    McpSource = deferred("sources.mcp", "McpSource")
    OpenApiSource = deferred("sources.openapi", "OpenApiSource")
    PostgresSource = deferred("sources.postgres", "PostgresSource")
    RemoteSource = deferred("sources.remote", "RemoteSource")
    S3Source = deferred("sources.s3", "S3Source")
    WebSource = deferred("sources.web", "WebSource")

SOURCES = ("python", "http", "openapi", "mcp", "remote", "postgres", "email", "s3", "web", "a2a")


class Toolset(Manifest):
    """Tools from one source. Each is called `TOOLSET.NAME`."""

    kind: Literal["Toolset"] = Field(description="The kind of manifest.")
    extends: Name | None = Field(
        None, description="A bundled Toolset to start from. Mappings are merged with its own, and null removes a key."
    )
    python: ProjectPath | None = Field(
        None,
        description="A Python file whose `@tool` functions are the tools. It is part of the revision, with the "
        "modules beside it that it imports.",
    )
    http: HttpSource | None = Field(None, description="An HTTP API, tool by tool.")
    openapi: OpenApiSource | None = Field(None, description="Chosen operations of an OpenAPI document.")
    mcp: McpSource | None = Field(None, description="An MCP server.")
    remote: RemoteSource | None = Field(
        None, description="Tools that run on another machine, which `platform connect` brings."
    )
    postgres: PostgresSource | None = Field(None, description="A PostgreSQL database.")
    email: EmailSource | None = Field(None, description="An SMTP server.")
    s3: S3Source | None = Field(None, description="An S3 bucket.")
    web: WebSource | None = Field(None, description="Searching and reading the web.")
    a2a: A2aSource | None = Field(None, description="An agent elsewhere that speaks A2A.")
    secrets: list[SecretName] = Field(
        [], description="The secrets that Python tools may read, or that an MCP server has in its environment."
    )
    timeout: Duration | None = Field(None, gt=0, description="How long a call may take, unless its tool says.")
    concurrency: int | None = Field(None, ge=1, le=100_000, description="The most calls at once. Others queue.")
    worker: Name | None = Field(
        None, description="On Temporal, only workers started with this `--label` call its tools. Otherwise ignored."
    )

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(getattr(self, name) is not None for name in SOURCES) != 1:
            raise ValueError(f"a Toolset has one of: {', '.join(SOURCES)}")
        if self.remote and self.worker:
            raise ValueError("remote tools run where `platform connect` does, so they take no `worker`")
        return self

    @property
    def source_name(self) -> str:
        return next(name for name in SOURCES if getattr(self, name) is not None)

    @property
    def source(self) -> Source | None:
        """None for Python code."""
        source: Source | None = None if self.python else getattr(self, self.source_name)
        return source

    @property
    def locked(self) -> bool:
        return self.source is None or self.source.locked

    def secret_names(self) -> list[str]:
        return [*self.secrets, *(self.source.secret_names() if self.source else ())]
