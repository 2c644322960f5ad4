"""A Toolset's `email`."""

from agentsd.manifests.sources.source import Source


class EmailSource(Source):
    """The `email` source."""
