import pytest

from agentsd.models.strict import is_strict

TEXT = {"type": "string"}


def closed(**properties):
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def nested(depth):
    return closed(a=nested(depth - 1)) if depth else TEXT


@pytest.mark.parametrize(
    "schema",
    [
        closed(a=TEXT, b={"type": ["integer", "null"], "minimum": 0}),
        closed(a={"type": "array", "items": closed(b={"anyOf": [TEXT, {"type": "null"}]})}),
        closed(a={"$ref": "#/$defs/b"}) | {"$defs": {"b": closed(oneOf=TEXT)}},
        nested(5),
    ],
)
def test_a_closed_schema_is_strict(schema):
    assert is_strict(schema)


@pytest.mark.parametrize(
    "schema",
    [
        closed(a=TEXT) | {"required": []},
        closed(a=TEXT) | {"additionalProperties": True},
        closed(a={"type": "array", "items": {"type": "object"}}),
        closed(a={"type": "array"}),
        closed(a={"oneOf": [TEXT]}),
        closed(a=TEXT | {"format": "uri"}),
        closed(a={"type": "integer", "enum": list(range(1001))}),
        closed(a=True),
        closed(a={}),
        nested(11),
    ],
)
def test_a_schema_that_openai_would_refuse_is_not_strict(schema):
    assert not is_strict(schema)
