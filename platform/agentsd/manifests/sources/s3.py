"""A Toolset's `s3`."""

from agentsd.manifests.sources.source import Source


class S3Source(Source):
    """The `s3` source."""
