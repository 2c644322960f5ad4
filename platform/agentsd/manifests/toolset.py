"""The Toolset kind: a source of tools."""

from typing import Literal

from pydantic import Field

from agentsd.manifests.fields import Manifest, ProjectPath, SecretName


class Toolset(Manifest):
    """Tools of your own. Each is called `TOOLSET.NAME`."""

    kind: Literal["Toolset"] = Field(description="The kind of manifest.")
    python: ProjectPath = Field(
        description="A Python file whose `@tool` functions are the tools. It is part of the revision, with the "
        "modules beside it that it imports."
    )
    secrets: list[SecretName] = Field([], description="The secrets that its tools may read with `context.secret`.")
