from hypothesis import given
from hypothesis import strategies as st
from mcp_types import Tool

from agentsd.manifests.sources.mcp import McpSource
from agentsd.runtime.naming import offered_names
from agentsd.tools.sources.mcp_specs import chosen_specs
from agentsd.tools.sources.pins import drift


def specs(names, schema):
    tools = {name: Tool(name=theirs, input_schema=schema) for name, theirs in offered_names(names).items()}
    return {spec.name: spec for spec in chosen_specs("m", McpSource(command="x"), tools)}


@given(st.lists(st.text("ab-_./ é3", min_size=1, max_size=70), unique=True, min_size=1, max_size=8))
def test_the_order_of_a_servers_tools_and_keys_changes_no_name_and_is_no_drift(names):
    pinned = specs(names, {"type": "object", "properties": {}})
    listed = specs(names[::-1], {"properties": {}, "type": "object"})
    assert len(pinned) == len(names)
    assert all(name.removeprefix("m.").isidentifier() and name.isascii() for name in pinned)
    assert not any(drift(spec, listed.get(name), "it") for name, spec in pinned.items())
