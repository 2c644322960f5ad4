"""The tools for Agent Skills."""

from agentsd.contracts.tools import ToolSpec
from agentsd.supplies import Supplies
from agentsd.tools.tool import Tool

SPECS: tuple[ToolSpec, ...] = ()


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    return ()
