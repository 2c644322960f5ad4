"""Config-as-code for AI agents."""

from typing import TYPE_CHECKING

from agentsd.contracts.errors import AgentsdError, OutcomeUnknown, ToolError
from agentsd.contracts.tools import ToolContext, tool

if TYPE_CHECKING:
    from agentsd.service.platform import Platform
else:

    def __getattr__(name: str) -> object:
        """`Platform` brings in most of the program, which a file of tools has no need of."""
        if name != "Platform":
            raise AttributeError(f"module 'agentsd' has no attribute {name!r}")
        from agentsd.service.platform import Platform

        return Platform


__all__ = ["AgentsdError", "OutcomeUnknown", "Platform", "ToolContext", "ToolError", "tool"]
