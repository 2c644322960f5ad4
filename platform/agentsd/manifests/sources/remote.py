"""A Toolset's `remote`."""

from typing import ClassVar

from pydantic import Field

from agentsd.manifests.fields import Duration
from agentsd.manifests.sources.source import Source


class RemoteSource(Source):
    """Tools that run on another machine. `remote: {}` is enough."""

    locked: ClassVar[bool] = True

    grace: Duration = Field(15.0, le=3600, description="How long calls wait for a harness that lost its connection.")
    memory: bool = Field(False, description="Whether its tools may use the `memory.*` tools of the agent that calls.")

    def destination(self) -> str:
        return "the harness that connects with a token for it" + ", which may use its callers' memory" * self.memory
