"""How an agent's memory is searched."""

from agentsd.manifests.fields import Section


class RecallSettings(Section):
    """How its memory is searched."""
