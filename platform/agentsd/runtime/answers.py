"""Reads a model's answer as the value that a step's `schema` describes."""

import re

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.schemas import Schema, object_schema
from agentsd.contracts.values import Json, JsonObject, encode, parse

_WRAPPER = "result"
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class AnswerFormat:
    def __init__(self, schema: JsonObject) -> None:
        self._schema = Schema(schema)
        self._wrapped = schema.get("type", "object" if "properties" in schema else None) != "object"
        inner = {key: value for key, value in schema.items() if key != "default"}
        self.requested = object_schema({_WRAPPER: inner}) if self._wrapped else {"type": "object"} | schema
        """Providers take only an object at the root, so any other value is asked for inside one."""
        self.instruction = (
            f"Give your final answer as JSON, and nothing else, that fits this schema: {encode(self.requested)}"
        )

    def read(self, text: str) -> Json:
        """The value. Raises InvalidInput, with a message that the model can act on, if there is none that fits."""
        fenced = _FENCED.fullmatch(text.strip())
        value = parse(fenced[1] if fenced else text)
        if self._wrapped and isinstance(value, dict) and list(value) == [_WRAPPER]:
            value = value[_WRAPPER]
        if isinstance(value, dict):
            value = self._schema.with_defaults(value)
        elif not self._wrapped:
            raise InvalidInput("expected a JSON object")
        if problem := self._schema.problem(value):
            raise InvalidInput(problem)
        return value
