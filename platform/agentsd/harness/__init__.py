"""Runs tools on this machine for a server elsewhere."""

from agentsd.harness.harness import Harness
from agentsd.harness.memory import Memory

__all__ = ["Harness", "Memory"]
