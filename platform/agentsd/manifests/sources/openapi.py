"""A Toolset's `openapi`. The compiler turns it into `http`, so no revision holds one."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from agentsd.contracts.tools import Effect, OnUnknown
from agentsd.manifests.fields import Duration, ProjectPath, Section
from agentsd.manifests.sources.http import HttpApi, ToolName
from agentsd.manifests.sources.http_tool import Pages


class Operation(Section):
    """An operation of the document, and what the document cannot say of it. The keys are those of an `http` tool."""

    operation: str = Field(description="Its `operationId`, or its method and path, as in `GET /pets/{id}`.")
    description: str | None = Field(None, description="Replaces the document's.")
    effect: Effect | None = Field(None, description="By default `read` for GET, HEAD and QUERY, else `write`.")
    refuse: str | None = Field(None, description="A template. If it gives a message, the call fails and is not sent.")
    error: str | None = Field(None, description="Replaces the Toolset's `error`.")
    pages: Pages | None = Field(None, description="Makes the tool a list that is fetched page by page.")
    result: Any = Field(None, description="The result, or under `pages` each item of it. Strings are templates.")
    timeout: Duration | None = Field(None, gt=0, description="How long a call may take, with all its pages.")
    on_unknown: OnUnknown = Field("wait", description="What to do when nobody knows whether a write took effect.")


def tool_name(operation: str) -> str:
    """`listPets` and `issues/list-for-repo` become `list_pets` and `issues_list_for_repo`."""
    return "_".join(re.findall(r"[A-Z]+(?![a-z])\d*|[A-Z]?[a-z0-9]+", operation)).lower()


def _by_name(operations: object) -> object:
    if isinstance(operations, list) and all(isinstance(it, str) for it in operations):
        named = {tool_name(it): it for it in operations}
        if len(named) < len(set(operations)):
            raise ValueError("two of these would have the same name; write them as a mapping, `NAME: OPERATION`")
        operations = named
    if not isinstance(operations, dict):
        return operations
    return {name: {"operation": it} if isinstance(it, str) else it for name, it in operations.items()}


class OpenApiSource(HttpApi):
    """Chosen operations of an OpenAPI 3.0, 3.1 or 3.2 document. `base_url` is by default its first server."""

    file: ProjectPath = Field(description="The document, as JSON or YAML.")
    operations: Annotated[
        dict[ToolName, Operation],
        BeforeValidator(_by_name, json_schema_input_type=list[str] | dict[str, str | Operation]),
    ] = Field(description="A list of `operationId`s, or a mapping from each tool's name to its operation.")
