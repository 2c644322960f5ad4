import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from agentsd.contracts.errors import AgentsdError, InvalidInput
from agentsd_cli.inputs import read_inputs


def typed(schema, text):
    return read_inputs({"v": schema}, [f"v={text}"], None)["v"]


@given(st.text() | st.sampled_from(["007", "true", "null", "[1]", "1e3", "a=b"]))
def test_text_stays_as_it_was_typed(text):
    assert typed({"type": "string"}, text) == typed({"type": ["string", "null"]}, text) == text


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        ({"type": "integer"}, "-7", -7),
        ({"type": "number"}, "7", 7),
        ({"type": "number"}, "1.5e3", 1500.0),
        ({"type": "boolean"}, "False", False),
        ({"type": "array"}, '["A", 1]', ["A", 1]),
        ({"type": "object"}, '{"a": null}', {"a": None}),
        ({"type": ["integer", "null"]}, "null", None),
        ({"type": ["number", "string"]}, "3600", 3600),
        ({"type": ["number", "string"]}, "0.5", 0.5),
        ({"type": ["number", "string"]}, "1.10", "1.10"),
        ({"type": ["number", "string"]}, "5m", "5m"),
        ({"type": ["integer", "string"]}, "7", "7"),
        ({"enum": [1, 2]}, "2", 2),
        ({"enum": ["1", "2"]}, "2", "2"),
        ({}, "2", 2),
        ({}, "two", "two"),
    ],
)
def test_an_input_is_read_by_its_declared_type(schema, text, value):
    assert repr(typed(schema, text)) == repr(value)


@pytest.mark.parametrize(
    ("kind", "text"),
    [("integer", "1.5"), ("integer", "true"), ("integer", ""), ("number", "NaN"), ("boolean", "1"), ("array", "a,b")],
)
def test_a_value_of_another_type_is_refused(kind, text):
    with pytest.raises(InvalidInput, match=f"'v' takes {kind}"):
        typed({"type": kind}, text)


@pytest.mark.parametrize(("pair", "complaint"), [("name", "NAME=VALUE"), ("nmae=x", "did you mean 'name'")])
def test_a_malformed_pair_is_explained(pair, complaint):
    with pytest.raises(InvalidInput, match=complaint):
        read_inputs({"name": {}}, [pair], None)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", json.dumps({"a": "é", "b": "NO", "c": 0})),
        ("a.json", '\ufeff{\r\n\t"a": "é",\r\n\t"b": "NO"\r\n}\r\n'),
        ("a.yaml", "\ufeff# saved on Windows\r\na: é\r\nb: NO\r\n"),
        ("A.YML", "---\na: é\nb: NO\n...\n"),
    ],
)
def test_a_file_is_read_as_people_save_it_and_pairs_override_it(tmp_path, name, content):
    (tmp_path / name).write_bytes(content.encode())
    assert read_inputs({"c": {"type": "integer"}}, ["c=1"], tmp_path / name) == {"a": "é", "b": "NO", "c": 1}


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.json", "{}".encode("utf-16"), "not UTF-8"),
        ("a.json", b"", "not valid JSON"),
        ("a.json", b"[1]", "one mapping"),
        ("a.yaml", b"a: 1\n---\na: 2", "one mapping"),
        ("a.yaml", b"a: [", "not valid YAML"),
    ],
)
def test_a_file_that_cannot_be_used_is_named(tmp_path, name, content, complaint):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(AgentsdError, match=f"{name}.*{complaint}"):
        read_inputs({}, [], tmp_path / name)
