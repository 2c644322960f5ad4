"""A Toolset's `mcp`."""

from agentsd.manifests.sources.source import Source


class McpSource(Source):
    """The `mcp` source."""
