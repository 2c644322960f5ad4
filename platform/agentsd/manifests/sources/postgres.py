"""A Toolset's `postgres`."""

from agentsd.manifests.sources.source import Source


class PostgresSource(Source):
    """The `postgres` source."""
