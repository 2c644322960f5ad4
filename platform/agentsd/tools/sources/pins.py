"""Holds a server or a harness to the tools that were reviewed."""

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.schemas import Schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import check_depth, digest

MAX_TOOLS = 2000
MAX_MESSAGE_BYTES = 16 << 20

_PARTS = {"input": "arguments", "output": "result", "effect": "effect"}


def check_spec(spec: ToolSpec) -> None:
    """Refuse a tool from outside whose schemas could not be used."""
    try:
        if spec.input.get("type") != "object":
            raise ValueError('its input must be a JSON Schema with "type": "object"')
        for schema in (spec.input, spec.output or {}):
            check_depth(schema)
            Schema(schema)
    except (ValueError, InvalidInput) as error:
        reason = str(error).partition("\n")[0]
        raise InvalidInput(f"{spec.name} cannot be a tool: {reason}") from None


def drift(pinned: ToolSpec, current: ToolSpec | None, holder: str) -> str | None:
    """Why the tool may not be called as it is now. Models read only the pinned description, so that may differ."""
    if current is None:
        change = "no longer has it"
    elif parts := [word for it, word in _PARTS.items() if digest(getattr(pinned, it)) != digest(getattr(current, it))]:
        change = f"has changed its {' and '.join(parts)}"
    else:
        return None
    return f"{pinned.name} was not called: {holder} {change}; run `platform tools lock`, review the plan and apply it"
