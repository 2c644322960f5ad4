"""A Toolset's `web`."""

from agentsd.manifests.sources.source import Source


class WebSource(Source):
    """The `web` source."""
