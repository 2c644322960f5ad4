"""The tools for values: `memory.*` for an agent's own, `shared.*` for named spaces, and `scratch.*` for one run's.

They are families of their own so that a grant of one opens no other.
"""

from msgspec.structs import replace

from agentsd.contracts import events
from agentsd.contracts.durations import DURATION_PATTERN
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import Effect, ToolSpec
from agentsd.contracts.values import Json, JsonObject, decode
from agentsd.memory import values
from agentsd.store.value_cache import Scope
from agentsd.store.values import Call, GetValue, Increment, ListKeys, ListValues, SetIfAbsent
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

_KEY = field("string", "The key.", minLength=1, maxLength=values.MAX_KEY_LENGTH)
_VALUE = {"description": "Any JSON value, up to 1 MiB."}
_DEFAULT = {"description": "What to give if the key is not set.", "default": None}
_TTL = {
    "type": ["string", "number", "null"],
    "description": "How long until it expires, such as 90s, 1h30m or 7d. By default it never does.",
    "pattern": DURATION_PATTERN,
    "default": None,
}
_PREFIX = field("string", "Only keys that start with this.", default="")
_AFTER = field("string", "Only keys that sort after this one, to get the next page.", default="")
_SPACE = field(
    "string",
    f"The space's name. `{values.OWN_SPACE}` is this agent's own, for all its users.",
    pattern=values.SPACE_PATTERN,
)
_NOTHING = {"type": "null"}


def _spec(name: str, description: str, effect: Effect, output: JsonObject | None, /, **fields: JsonObject) -> ToolSpec:
    return ToolSpec(name=name, description=description, effect=effect, input=object_schema(fields), output=output)


def _limit(default: int, most: int) -> JsonObject:
    return field("integer", "The most to return.", default=default, minimum=1, maximum=most)


def _in_a_space(spec: ToolSpec) -> ToolSpec:
    return replace(
        spec,
        name=spec.name.replace("memory.", "shared."),
        description=f"In a space that other agents and users can read: {spec.description}",
        input=object_schema({"space": _SPACE, **spec.input["properties"]}),
    )


_OWN = (
    _spec(
        "memory.get",
        "Get a value that was saved, in this run or an earlier one.",
        "read",
        None,
        key=_KEY,
        default=_DEFAULT,
    ),
    _spec(
        "memory.set",
        "Save a value under a key, for this run and later ones. It replaces the key's old value.",
        "idempotent",
        _NOTHING,
        key=_KEY,
        value=_VALUE,
        ttl=_TTL,
    ),
    _spec("memory.delete", "Forget the value under a key.", "idempotent", _NOTHING, key=_KEY),
    _spec(
        "memory.keys",
        "List the keys of the saved values, in order.",
        "read",
        {"type": "array", "items": {"type": "string"}},
        prefix=_PREFIX,
        after=_AFTER,
        limit=_limit(1000, 10_000),
    ),
    _spec(
        "memory.search",
        "Find the saved values whose key or value holds every word of a query, in the order of their keys.",
        "read",
        {"type": "array", "items": object_schema({"key": {"type": "string"}, "value": {}})},
        query=field("string", "The words. Case and accents do not matter.", maxLength=values.MAX_KEY_LENGTH),
        prefix=_PREFIX,
        after=_AFTER,
        limit=_limit(20, 1000),
    ),
    _spec(
        "memory.increment",
        "Add to the number under a key, atomically, and give the sum. A key that is not set counts as 0.",
        "idempotent",
        {"type": "number"},
        key=_KEY,
        by=field("number", "What to add. It may be negative.", default=1),
        ttl=_TTL | {"description": "If this sets the key for the first time: how long until it expires, such as 1h."},
    ),
    _spec(
        "memory.set_if_absent",
        "Save a value unless the key is set, atomically. Gives true if this call saved it.",
        "idempotent",
        {"type": "boolean"},
        key=_KEY,
        value=_VALUE,
        ttl=_TTL,
    ),
)
_SHARED = tuple(map(_in_a_space, _OWN))
_SCRATCH = (
    _spec("scratch.get", "Get a value that this run saved for itself.", "read", None, key=_KEY, default=_DEFAULT),
    _spec("scratch.set", "Save a value for the rest of this run only.", "idempotent", _NOTHING, key=_KEY, value=_VALUE),
)
_NOTE = _spec(
    "timeline.note",
    "Add an event to the agent's timeline, for its operators to see.",
    "idempotent",
    _NOTHING,
    name=field("string", "What happened, such as order.shipped.", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:/-]{0,99}$"),
    data=_VALUE | {"default": None},
)
SPECS = (*_OWN, *_SHARED, *_SCRATCH, _NOTE)


class _Values:
    """Each method is the tool of that name, in one family."""

    def __init__(self, supplies: Supplies, family: str) -> None:
        self._store = supplies.store
        self._secrets = supplies.secrets
        self._family = family

    async def get(self, arguments: JsonObject, context: CallContext) -> Json:
        found = await self._store.ask(GetValue(self._scope(arguments, context), arguments["key"]))
        return arguments["default"] if found is None else decode(found)

    async def set(self, arguments: JsonObject, context: CallContext) -> None:
        scope = self._scope(arguments, context)
        values.set_value(context.record, scope, arguments["key"], arguments["value"], arguments.get("ttl"))

    async def delete(self, arguments: JsonObject, context: CallContext) -> None:
        values.delete_value(context.record, self._scope(arguments, context), arguments["key"])

    async def keys(self, arguments: JsonObject, context: CallContext) -> list[str]:
        return await self._store.ask(ListKeys(self._scope(arguments, context), *_page(arguments)))

    async def search(self, arguments: JsonObject, context: CallContext) -> list[JsonObject]:
        request = ListValues(self._scope(arguments, context), *_page(arguments), values.words_of(arguments["query"]))
        return [{"key": item.key, "value": item.value} for item in await self._store.ask(request)]

    async def increment(self, arguments: JsonObject, context: CallContext) -> Json:
        scope, expires_at = self._scope(arguments, context), values.expiry(arguments["ttl"])
        request = Increment(scope, arguments["key"], arguments["by"], expires_at, _call(context))
        return decode(await self._store.ask(request))

    async def set_if_absent(self, arguments: JsonObject, context: CallContext) -> bool:
        values.check_value(arguments["value"])
        scope, expires_at = self._scope(arguments, context), values.expiry(arguments["ttl"])
        value = self._secrets.encode(arguments["value"])
        return await self._store.ask(SetIfAbsent(scope, arguments["key"], value, expires_at, _call(context)))

    async def note(self, arguments: JsonObject, context: CallContext) -> None:
        """The event's type is fixed, so no name passes for one of the platform's own."""
        values.check_value(arguments["data"])
        context.record(events.NOTED, {"name": self._secrets.mask(arguments["name"])}, arguments["data"])

    def _scope(self, arguments: JsonObject, context: CallContext) -> Scope:
        if self._family == "memory":
            return Scope(context.identity, context.user)
        if self._family == "scratch":
            return Scope(run=context.run_id)
        return Scope(context.identity) if arguments["space"] == values.OWN_SPACE else Scope(space=arguments["space"])


def _page(arguments: JsonObject) -> tuple[str, str, int]:
    return arguments["prefix"], arguments["after"], int(arguments["limit"])


def _call(context: CallContext) -> Call:
    return Call(context.root, context.run_id, context.identity, context.idempotency_key)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    def ready(spec: ToolSpec) -> Tool:
        family, verb = spec.name.split(".")
        return Tool(spec, getattr(_Values(supplies, family), verb))

    return tuple(map(ready, SPECS))
