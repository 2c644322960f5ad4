"""Runs tools on this machine for a server elsewhere."""

from agentsd.harness.harness import Harness

__all__ = ["Harness"]
