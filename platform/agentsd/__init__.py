"""Config-as-code for AI agents."""

from agentsd.contracts.errors import AgentsdError, OutcomeUnknown, ToolError
from agentsd.contracts.tools import ToolContext, tool

__all__ = ["AgentsdError", "OutcomeUnknown", "ToolContext", "ToolError", "tool"]
