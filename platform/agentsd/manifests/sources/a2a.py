"""A Toolset's `a2a`."""

from agentsd.manifests.sources.source import Source


class A2aSource(Source):
    """The `a2a` source."""
