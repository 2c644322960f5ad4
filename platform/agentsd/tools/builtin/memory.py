"""The `memory.*` tools: values that an agent keeps between runs."""

from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject
from agentsd.memory.values import MAX_KEY_LENGTH, Values, delete_value, set_value
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

_KEY = field("string", "The key.", minLength=1, maxLength=MAX_KEY_LENGTH)
_PAGE = {
    "prefix": field("string", "Only keys that start with this.", default=""),
    "after": field("string", "Only keys that sort after this one, to get the next page.", default=""),
    "limit": field("integer", "The most to return.", default=1000, minimum=1, maximum=100_000),
}

GET = ToolSpec(
    name="memory.get",
    description="Get a value that was saved with memory.set, in this run or an earlier one.",
    effect="read",
    input=object_schema(
        {"key": _KEY, "default": {"description": "What to give if the key is not set.", "default": None}}
    ),
)
SET = ToolSpec(
    name="memory.set",
    description="Save a value under a key, for this run and later ones. It replaces the key's old value.",
    effect="idempotent",
    input=object_schema({"key": _KEY, "value": {"description": "Any JSON value."}}),
    output={"type": "null"},
)
DELETE = ToolSpec(
    name="memory.delete",
    description="Forget the value under a key.",
    effect="idempotent",
    input=object_schema({"key": _KEY}),
    output={"type": "null"},
)
KEYS = ToolSpec(
    name="memory.keys",
    description="List the keys of the saved values, in order.",
    effect="read",
    input=object_schema(_PAGE),
    output={"type": "array", "items": {"type": "string"}},
)
SPECS = (GET, SET, DELETE, KEYS)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    store = supplies.store

    async def get(arguments: JsonObject, context: CallContext) -> Json:
        item = await Values(store, context.identity).get(arguments["key"])
        return item.value if item else arguments["default"]

    async def set_(arguments: JsonObject, context: CallContext) -> None:
        set_value(context.record, arguments["key"], arguments["value"])

    async def delete(arguments: JsonObject, context: CallContext) -> None:
        delete_value(context.record, arguments["key"])

    async def keys(arguments: JsonObject, context: CallContext) -> list[str]:
        values = Values(store, context.identity)
        return [
            item.key for item in await values.items(arguments["prefix"], arguments["after"], int(arguments["limit"]))
        ]

    return Tool(GET, get), Tool(SET, set_), Tool(DELETE, delete), Tool(KEYS, keys)
