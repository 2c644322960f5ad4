"""Turns the tools that an MCP server lists into specs, as its manifest asks."""

from collections.abc import Mapping

import mcp_types as types
from msgspec.structs import replace

from agentsd.contracts.errors import Failure, Fault, InvalidInput, unknown
from agentsd.contracts.tools import Effect, ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.manifests.sources.mcp import McpSource
from agentsd.policy.globs import is_glob, matcher
from agentsd.tools.sources.pins import check_spec


def chosen_specs(toolset: str, source: McpSource, tools: Mapping[str, types.Tool]) -> list[ToolSpec]:
    """A name that matches nothing is refused: a misspelt override would leave a tool with the wrong effect."""
    for pattern in (*source.tools, *source.overrides):
        if pattern != "*" and not any(_matches(pattern, name, tool) for name, tool in tools.items()):
            raise Failure(unknown("tool", pattern, tools), Fault.INVALID)
    chosen = (name for name, tool in tools.items() if any(_matches(it, name, tool) for it in source.tools))
    specs = [spec_of(toolset, source, name, tools[name]) for name in chosen]
    try:
        for spec in specs:
            check_spec(spec)
    except InvalidInput as error:
        raise Failure(f"{error}; choose the others with `tools`", Fault.INVALID) from None
    return specs


def spec_of(toolset: str, source: McpSource, name: str, tool: types.Tool) -> ToolSpec:
    spec = ToolSpec(
        name=f"{toolset}.{name}",
        description=tool.description or tool.title or "",
        effect=_hinted(tool.annotations) if source.trust_hints else "write",
        input=_with_optional_defaults(tool.input_schema),
        output=tool.output_schema,
    )
    for pattern in sorted(source.overrides, key=lambda it: (not is_glob(it), len(it), it)):
        if _matches(pattern, name, tool):
            spec = replace(spec, **{key: value for key, value in source.overrides[pattern] if value is not None})
    return spec


def _with_optional_defaults(schema: JsonObject) -> JsonObject:
    """Servers built on zod call an argument required even if it has a default. Defaults are filled in here."""
    match schema:
        case {"properties": dict(fields), "required": list(required)}:
            filled = [name for name, field in fields.items() if isinstance(field, dict) and "default" in field]
            return schema | {"required": [name for name in required if name not in filled]}
    return schema


def _matches(pattern: str, name: str, tool: types.Tool) -> bool:
    return any(map(matcher(pattern), (name, tool.name)))


def _hinted(hints: types.ToolAnnotations | None) -> Effect:
    if hints and hints.read_only_hint:
        return "read"
    return "idempotent" if hints and hints.idempotent_hint else "write"
