"""Where alerts go."""

from agentsd.manifests.fields import Section


class Alert(Section):
    """A webhook that is told when something needs a person."""
