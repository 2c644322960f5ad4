"""The Knowledge kind."""

from typing import Literal

from pydantic import Field

from agentsd.manifests.fields import Manifest


class Knowledge(Manifest):
    """Documents that agents can search."""

    kind: Literal["Knowledge"] = Field(description="The kind of manifest.")
