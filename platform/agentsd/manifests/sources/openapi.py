"""A Toolset's `openapi`."""

from agentsd.manifests.sources.source import Source


class OpenApiSource(Source):
    """The `openapi` source."""
