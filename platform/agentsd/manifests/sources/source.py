"""What every source of tools can tell of itself, without running or contacting anything."""

from typing import ClassVar

from agentsd.contracts.tools import ToolSpec
from agentsd.manifests.fields import Section

REQUEST_FIELDS = ("path", "query", "headers", "body", "form", "variables")
"""The keys of an HTTP tool whose templates make its request."""
PAGE_EXPRESSIONS = {"items": False, "next": False, "partial": False, "when": True, "key": True}
"""The keys of its `pages` that read a response, each with whether it also reads `item`."""


class Source(Section):
    locked: ClassVar[bool] = False
    """Its tools are known only by asking it, so `platform.lock` holds them."""

    def specs(self, toolset: str) -> list[ToolSpec]:
        """Its tools, unless it is locked. Each is called `TOOLSET.NAME`."""
        return []

    def secret_names(self) -> list[str]:
        """The secrets that its own keys name."""
        return []

    def destination(self) -> str:
        """Where its calls and secrets go, for a plan to show."""
        raise TypeError(f"{type(self).__name__} does not say where its calls go")
