"""Renders the values that an `http` tool declares: its parameters, its body and its result."""

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject, type_name
from agentsd.manifests.sources.http_tool import is_each
from agentsd.templates import Renderer, compile_value
from agentsd.templates.rendering import Scope


def compile_shape(shape: Json, *, keep_null: bool = False) -> Renderer:
    """Like `compile_value`, with `{each, value}`. A key whose template gives null is left out, unless `keep_null`."""
    if is_each(shape):
        return _each(compile_value(shape["each"]), compile_shape(shape["value"], keep_null=keep_null))
    if isinstance(shape, list):
        items = [compile_shape(item, keep_null=keep_null) for item in shape]
        return lambda scope: [item(scope) for item in items]
    if not isinstance(shape, dict):
        return compile_value(shape)
    parts = {key: compile_shape(part, keep_null=keep_null) for key, part in shape.items()}

    def render(scope: Scope) -> JsonObject:
        values = ((key, part(scope)) for key, part in parts.items())
        return {key: value for key, value in values if value is not None or keep_null or shape[key] is None}

    return render


def _each(source: Renderer, value: Renderer) -> Renderer:
    def render(scope: Scope) -> Json:
        match source(scope):
            case None:
                return None
            case list(items):
                return [value({**scope, "item": item}) for item in items]
            case dict(items):
                return {key: value({**scope, "item": item}) for key, item in items.items()}
            case other:
                raise Failure(f"`each` must give a list or a mapping, not {type_name(other)}", Fault.INVALID)

    return render
