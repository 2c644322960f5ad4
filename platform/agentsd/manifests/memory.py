"""An agent's `memory` setting."""

from agentsd.manifests.fields import Section


class MemorySettings(Section):
    """What of its memory an agent is told unasked."""
