"""What a dry run does in place of a call that would change something."""

from agentsd.compiler.catalog import is_intrinsic
from agentsd.contracts import events
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject, encode
from agentsd.engines.journal.run import ActiveRun
from agentsd.tools.context import Context

_FOR_THE_RUN_ALONE = ("scratch.", "todo.")
_BLANKS: JsonObject = {"string": "", "integer": 0, "number": 0, "boolean": True, "array": []}
"""A call is taken to succeed, so that a claim such as `memory.set_if_absent` hides none of the calls behind it."""
_MAX_DEPTH = 8


def is_left_out(spec: ToolSpec) -> bool:
    return spec.effect != "read" and not is_intrinsic(spec.name) and not spec.name.startswith(_FOR_THE_RUN_ALONE)


def preview(run: ActiveRun, key: str, context: Context) -> Json:
    """The run goes on with a blank result of the right shape, so that later steps can still read its fields."""
    spec = context.gate.spec
    result = _blank(spec.output or {}, _MAX_DEPTH)
    facts = {"tool": spec.name, "approval": bool(context.clearance.approval_expires), "result": result}
    run.record(events.TOOL_PREVIEWED, key, encode(facts), encode(context.arguments))
    run.services.store.flush()
    return result


def _blank(schema: Json, depth: int) -> Json:
    if not isinstance(schema, dict) or not depth:
        return None
    if "properties" in schema:
        return {name: _blank(field, depth - 1) for name, field in schema["properties"].items()}
    kind = schema.get("type")
    return {} if kind == "object" else _BLANKS.get(kind) if isinstance(kind, str) else None
