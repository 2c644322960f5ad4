"""Config-as-code for AI agents."""

from importlib import import_module
from typing import TYPE_CHECKING

from agentsd.contracts.errors import AgentsdError, OutcomeUnknown, ToolError
from agentsd.contracts.tools import ToolContext, tool

if TYPE_CHECKING:
    from agentsd.api.public import Client
    from agentsd.service.platform import Platform
else:

    def __getattr__(name: str) -> object:
        """These bring in much of the program, which a file of tools has no need of."""
        modules = {"Platform": "agentsd.service.platform", "Client": "agentsd.api.client"}
        if name not in modules:
            raise AttributeError(f"module 'agentsd' has no attribute {name!r}")
        return getattr(import_module(modules[name]), name)


__all__ = ["AgentsdError", "Client", "OutcomeUnknown", "Platform", "ToolContext", "ToolError", "tool"]
