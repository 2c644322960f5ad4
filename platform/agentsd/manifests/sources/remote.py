"""A Toolset's `remote`."""

from agentsd.manifests.sources.source import Source


class RemoteSource(Source):
    """The `remote` source."""
