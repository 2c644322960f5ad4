"""A Toolset's `http`."""

from agentsd.manifests.sources.source import Source


class HttpSource(Source):
    """The `http` source."""
