"""Turns what an MCP tool gives into a result: its structured content, or else its text."""

import base64
import mimetypes

import mcp_types as types

from agentsd.contracts.errors import Failure, OutcomeUnknown, ToolError
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, as_text
from agentsd.supplies import Supplies
from agentsd.tools.artifacts import File, keep
from agentsd.tools.tool import CallContext

MAX_FILES = 100
_MAX_ERROR = 10_000


async def result_of(spec: ToolSpec, result: types.CallToolResult, context: CallContext, supplies: Supplies) -> Json:
    """Binary content becomes an artifact of the run, and the artifact's name stands in its place."""
    if result.is_error:
        texts = (block.text for block in result.content if isinstance(block, types.TextContent))
        text = supplies.secrets.mask("\n".join(texts) or as_text(result.structured_content or f"{spec.name} failed"))
        raise Failure(text[:_MAX_ERROR])
    lines, kept = [], dict[str, str]()
    for block in result.content:
        match block.resource if isinstance(block, types.EmbeddedResource) else block:
            case types.TextContent(text=text) | types.TextResourceContents(text=text):
                lines.append(text)
            case types.ResourceLink(name=name, uri=uri):
                lines.append(f"[resource {name}: {uri}]")
            case (
                types.ImageContent(data=data, mime_type=kind)
                | types.AudioContent(data=data, mime_type=kind)
                | types.BlobResourceContents(blob=data, mime_type=kind)
            ):
                if len(kept) >= MAX_FILES:
                    raise OutcomeUnknown(f"its result cannot be kept: it holds more than {MAX_FILES} files")
                kept[data] = await _keep(spec, data, kind, context, supplies)
                lines.append(f"[{kind or 'file'}: {kept[data]}]")
    if result.structured_content is None:
        return "\n".join(lines)
    return _without(result.structured_content, kept) if kept else result.structured_content


async def _keep(spec: ToolSpec, data: str, kind: str | None, context: CallContext, supplies: Supplies) -> str:
    name = spec.name.partition(".")[2] + (mimetypes.guess_extension(kind or "") or "")
    try:
        content = supplies.secrets.mask(base64.b64decode(data).decode(errors="surrogateescape"))
        artifact = await keep(supplies.folder, context, File(name, content.encode(errors="surrogateescape")))
    except (ValueError, ToolError) as error:  # the call has been made, so this must not promise that it was not
        raise OutcomeUnknown(f"its result cannot be kept: {error}") from None
    return str(artifact["artifact"])


def _without(value: Json, kept: dict[str, str]) -> Json:
    """Structured content often repeats the binary content."""
    if isinstance(value, dict):
        return {key: _without(item, kept) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, kept) for item in value]
    return kept.get(value, value) if value and isinstance(value, str) else value
