"""Reads a function's hints and docstring: its schemas, and how JSON becomes its arguments."""

import inspect
import math
from collections.abc import Callable
from inspect import Parameter
from typing import Any, get_type_hints

import docstring_parser
from pydantic import PydanticUserError, Secret, SecretBytes, SecretStr, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticSerializationError, core_schema

from agentsd.contracts.tools import ToolContext
from agentsd.contracts.values import Json, JsonObject, as_text
from agentsd.tools.tool import CallContext

_CONTEXT_HINTS = (ToolContext, ToolContext | None, CallContext)


class Signature:
    """What a tool's function takes and gives. Building one raises if the function cannot be called with JSON."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._hints = get_type_hints(function, include_extras=True)
        self._docstring = docstring_parser.parse(inspect.getdoc(function) or "")
        parameters = inspect.signature(function).parameters.values()
        self.context_names = tuple(each.name for each in parameters if self._hints.get(each.name) in _CONTEXT_HINTS)
        self.arguments = _adapter([self._by_name(each) for each in parameters if each.name not in self.context_names])

    def _by_name(self, parameter: Parameter) -> Parameter:
        if parameter.kind in (Parameter.POSITIONAL_ONLY, Parameter.VAR_POSITIONAL):
            raise TypeError(f"a tool's arguments are passed by name, and '{parameter.name}' cannot be")
        hint = self._hints.get(parameter.name, Any)
        default = parameter.default.default if isinstance(parameter.default, FieldInfo) else parameter.default
        if default is None and hint is not Any:
            hint = hint | None
        return parameter.replace(kind=max(parameter.kind, Parameter.KEYWORD_ONLY), annotation=hint)

    def description(self) -> str:
        parts = (self._docstring.short_description, self._docstring.long_description)
        return ("\n\n" if self._docstring.blank_after_short_description else "\n").join(filter(None, parts))

    def input(self) -> JsonObject:
        schema = self.arguments.json_schema(schema_generator=_Generator)
        for parameter in self._docstring.params:
            if parameter.description and parameter.arg_name in schema["properties"]:
                schema["properties"][parameter.arg_name].setdefault("description", parameter.description)
        return schema

    def output(self) -> JsonObject | None:
        """The schema of the result, unless there is no hint or pydantic cannot describe it."""
        try:
            adapter = TypeAdapter(self._hints.get("return", Any))
            return adapter.json_schema(mode="serialization", by_alias=False, schema_generator=_Generator) or None
        except PydanticUserError:
            return None


def _adapter(parameters: list[Parameter]) -> TypeAdapter[dict[str, Any]]:
    """Validates a call to a stand-in with these parameters, which hands back the converted arguments."""

    def arguments(**converted: Any) -> dict[str, Any]:
        return converted

    arguments.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    arguments.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return TypeAdapter(arguments)  # type: ignore[arg-type]


def _survives_json(value: object) -> bool:
    """Whether the value holds no set, whose order varies, no secret, and no number that JSON lacks."""
    if isinstance(value, (dict, list, tuple)):
        return all(map(_survives_json, value.values() if isinstance(value, dict) else value))
    if isinstance(value, float):
        return math.isfinite(value)
    return not isinstance(value, (set, frozenset, Secret, SecretStr, SecretBytes))


class _Generator(GenerateJsonSchema):
    """Schemas without titles, the same in every process."""

    ignored_warning_kinds = GenerateJsonSchema.ignored_warning_kinds | {"non-serializable-default"}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate_inner(self, schema: Any) -> JsonObject:
        generated = super().generate_inner(schema)
        for part in (generated, *self.definitions.values()):
            part.pop("title", None)
        return generated

    def encode_default(self, dft: Any) -> Json:
        """A default that JSON would alter is left out, and so is left to the function to fill in."""
        encoded = super().encode_default(dft)
        is_set = isinstance(dft, (set, frozenset))
        if not _survives_json(TypeAdapter(Any).dump_python(list(dft) if is_set else dft)):
            raise PydanticSerializationError("the default has no faithful JSON form")
        return sorted(encoded, key=as_text) if is_set else encoded

    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonObject:
        """Grants look for `format` on the property itself, also when it is optional."""
        generated = super().nullable_schema(schema)
        form = generated.get("anyOf", [{}])[0].get("format")
        return {**generated, "format": form} if form in ("path", "uri") else generated

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonObject:
        """A result is dumped by alias only if its model says so."""
        outer = self.by_alias
        self.by_alias = self.mode == "validation" or schema["cls"].model_config.get("serialize_by_alias", False)
        try:
            return super().model_schema(schema)
        finally:
            self.by_alias = outer
