"""Bodies of very many JSON values."""

import json
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from agentsd.contracts.errors import InvalidInput
from agentsd.triggers import bodies, crowding
from tests.support.hosted import hosted

MANIFESTS = """
    {kind: Agent, name: a, skills: [s]}
    ---
    {kind: Skill, name: s, steps: {one: {value: 1}}}
    ---
    {kind: Trigger, name: hook, webhook: {verify: none}, agent: a, skill: s}
"""
TEXTS = st.text('\\",[{é', max_size=6)
VALUES = st.recursive(TEXTS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=8)


def count(value):
    if not isinstance(value, list | dict):
        return 1
    return 1 + (sum(map(count, value.values() if isinstance(value, dict) else value)) or 1)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(VALUES, st.integers(1, 9))
def test_values_are_counted_exactly_whatever_the_texts_hold_and_wherever_a_piece_ends(value, piece):
    body = json.dumps(value).encode()
    with patch.multiple(crowding, _PIECE=piece, MAX_VALUES=count(value)):
        assert crowding.parse_sent(body) == value
        crowding.MAX_VALUES -= 1
        with pytest.raises(InvalidInput, match="JSON values"):
            crowding.parse_sent(body)


async def test_each_way_in_refuses_one(project, monkeypatch):
    monkeypatch.setattr(crowding, "MAX_VALUES", 10)
    crowded, headers = json.dumps(["Ģ", *[[]] * 5], ensure_ascii=False), {"content-type": "application/json"}
    async with hosted(project, MANIFESTS) as (platform, api):
        for path in ("/hooks/hook", "/api/v1/runs", "/v1/chat/completions", "/mcp"):
            for encoding in ("utf-8", "utf-16"):
                answer = await api.post(path, content=crowded.encode(encoding), headers=headers)
                assert (answer.status_code, "at most 10 JSON values" in answer.text) == (400, True)
        monkeypatch.setattr(bodies, "_MAX_FORM_ESCAPES", 20)
        assert "escaped bytes" in (await api.post("/hooks/hook", data={"payload": "é" * 11})).text
        assert await platform.runs.list() == []
