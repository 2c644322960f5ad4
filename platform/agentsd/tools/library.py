"""The standard library. A family is a module with `SPECS`, and `tools(supplies)` to make them ready.

Checking a project reads the specs, so a family imports what its calls need only when one is made.
"""

from agentsd.contracts.tools import ToolSpec
from agentsd.supplies import Supplies
from agentsd.tools.builtin import (
    channels,
    documents,
    fs,
    generation,
    graph,
    guides,
    http,
    knowledge,
    memory,
    programs,
    recall,
    schedules,
    tables,
    todo,
)
from agentsd.tools.tool import Tool

_FAMILIES = (
    channels,
    documents,
    fs,
    generation,
    graph,
    guides,
    http,
    knowledge,
    memory,
    programs,
    recall,
    schedules,
    tables,
    todo,
)

BUILTIN_SPECS: tuple[ToolSpec, ...] = tuple(spec for family in _FAMILIES for spec in family.SPECS)


def builtin_tools(supplies: Supplies) -> tuple[Tool, ...]:
    return tuple(tool for family in _FAMILIES for tool in family.tools(supplies))
