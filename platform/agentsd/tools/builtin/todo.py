"""The `todo.*` tools: a model's own plan for one run. Each change is an event, and the plan is their sum."""

import asyncio
from weakref import WeakValueDictionary

from agentsd.contracts import events
from agentsd.contracts.errors import Failure, Fault, unknown
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.store.timeline import RunEvents
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

MAX_ITEMS = 200

_ITEM = {
    "id": field("string", "A short name of your choice, such as `1` or `tests`.", minLength=1, maxLength=64),
    "text": field("string", "What is to be done.", minLength=1, maxLength=1000),
    "status": field("string", "How far it has got.", enum=["pending", "in_progress", "done", "cancelled"]),
}
_PLAN = field("array", "The whole plan, in the order in which its items were added.", items=object_schema(_ITEM))

WRITE = ToolSpec(
    name="todo.write",
    description="Keep a plan for work of several steps: add items, or change those whose id exists. Items and "
    "fields that you leave out stay as they are. The plan lasts for this run.",
    effect="idempotent",
    input=object_schema(
        {
            "items": field(
                "array",
                "The items to add or change. A new one needs `text`, and starts as pending.",
                items=object_schema(_ITEM, optional=("text", "status")),
                minItems=1,
                maxItems=MAX_ITEMS,
            )
        }
    ),
    output=_PLAN,
)
LIST = ToolSpec(
    name="todo.list", description="Show this run's plan.", effect="read", input=object_schema({}), output=_PLAN
)
SPECS = (WRITE, LIST)


def _merge(plan: dict[str, JsonObject], changes: list[JsonObject]) -> None:
    for change in changes:
        if change["id"] not in plan and "text" not in change:
            raise Failure(unknown("item", change["id"], plan, "a new one needs `text`"), Fault.INVALID)
        plan.setdefault(change["id"], {"id": "", "text": "", "status": "pending"}).update(change)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def call(arguments: JsonObject, context: CallContext) -> list[JsonObject]:
        # A model's calls run at once, and each must see those before it.
        async with turns.setdefault(context.run_id, asyncio.Lock()):
            plan: dict[str, JsonObject] = {}
            rows = await supplies.store.ask(RunEvents(context.root, types=(events.TODO_CHANGED,)))
            for event in map(events.Event.of, rows):
                if event.run == context.run_id:
                    _merge(plan, event.payload)
            if changes := arguments.get("items"):
                _merge(plan, changes)
                if len(plan) > MAX_ITEMS:
                    raise Failure(f"a plan holds at most {MAX_ITEMS} items; reuse the ids of old ones", Fault.INVALID)
                done = sum(item["status"] == "done" for item in plan.values())
                context.record(events.TODO_CHANGED, {"items": len(plan), "done": done}, changes)
            return list(plan.values())

    return Tool(WRITE, call), Tool(LIST, call)
