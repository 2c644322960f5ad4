"""The `kg.*` tools: a small graph of entities and relations, kept for each agent and user."""

from agentsd.contracts import events
from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject, encode
from agentsd.store.graph import MAX_NAME_LENGTH, MAX_PROPERTIES_BYTES, Subgraph, Walk
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

_MAX_CHANGES = 500


def _name(description: str) -> JsonObject:
    return field("string", description, minLength=1, maxLength=MAX_NAME_LENGTH)


def _filter(description: str) -> JsonObject:
    return _name(description) | {"type": ["string", "null"], "default": None}


def _list(description: str, item: JsonObject) -> JsonObject:
    return field("array", description, items=item, maxItems=_MAX_CHANGES, default=[])


_ENTITY = _name("The entity's name, which identifies it.")
_PROPERTIES = field("object", "Facts about it, up to 4 KiB. If given, they replace all its old ones.")
_RELATION = {
    "source": _name("The entity that it starts from."),
    "relation": _name("How they are related, such as works_at."),
    "target": _name("The entity that it leads to."),
}

UPSERT = ToolSpec(
    name="kg.upsert",
    description="Add entities and relations to the knowledge graph, or update them. What is not given is kept.",
    effect="idempotent",
    input=object_schema(
        {
            "entities": _list(
                "The entities to save.",
                object_schema(
                    {"name": _ENTITY, "type": _name("Its kind, such as person."), "properties": _PROPERTIES},
                    optional=("type", "properties"),
                ),
            ),
            "relations": _list(
                "The relations to save. Their entities need not be saved first.",
                object_schema(_RELATION | {"properties": _PROPERTIES}, optional=("properties",)),
            ),
        }
    ),
    output={"type": "null"},
)
DELETE = ToolSpec(
    name="kg.delete",
    description="Remove entities, with all their relations, or single relations from the knowledge graph.",
    effect="idempotent",
    input=object_schema(
        {
            "entities": _list("The names of the entities to remove.", _ENTITY),
            "relations": _list("The relations to remove.", object_schema(_RELATION)),
        }
    ),
    output={"type": "null"},
)
QUERY = ToolSpec(
    name="kg.query",
    description="Find entities in the knowledge graph, and follow their relations. With no filter, it starts from all.",
    effect="read",
    input=object_schema(
        {
            "entity": _filter("Start from the entity with exactly this name."),
            "search": _filter("Start from the entities whose names hold this, whatever its case and accents."),
            "type": _filter("Start from the entities of this type."),
            "relation": _filter("Follow only this relation."),
            "direction": field("string", "Which way to follow relations.", enum=["out", "in", "both"], default="both"),
            "depth": field("integer", "How many relations away to go.", default=1, minimum=0, maximum=6),
            "fan_out": field(
                "integer",
                "The most relations to follow from one entity, newest first.",
                default=25,
                minimum=1,
                maximum=500,
            ),
            "limit": field(
                "integer",
                "The most entities to return, with twice as many relations.",
                default=50,
                minimum=1,
                maximum=500,
            ),
        }
    ),
    output=object_schema(
        {
            "entities": field("array", "Each has `name`, `type`, `properties` and `depth`. The nearest come first."),
            "relations": field("array", "Each has `source`, `relation`, `target` and `properties`."),
            "truncated": field("boolean", "Whether `fan_out` or `limit` left something out."),
        }
    ),
)
SPECS = (UPSERT, DELETE, QUERY)


def _record(context: CallContext, entities: list[JsonObject], relations: list[JsonObject], **facts: bool) -> None:
    changes = [{"source": entity.pop("name"), **entity} for entity in entities] + relations
    for change in changes:
        if len(encode(change.get("properties")).encode()) > MAX_PROPERTIES_BYTES:
            raise InvalidInput(f"the properties of '{change['source']}' have over {MAX_PROPERTIES_BYTES >> 10} KiB")
    if changes:
        context.record(events.GRAPH_CHANGED, {"user": context.user, **facts}, changes)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    async def upsert(arguments: JsonObject, context: CallContext) -> None:
        _record(context, arguments["entities"], arguments["relations"])

    async def delete(arguments: JsonObject, context: CallContext) -> None:
        _record(context, [{"name": name} for name in arguments["entities"]], arguments["relations"], deleted=True)

    async def query(arguments: JsonObject, context: CallContext) -> Subgraph:
        arguments |= {bound: int(arguments[bound]) for bound in ("depth", "fan_out", "limit")}
        return await supplies.store.ask(Walk(agent=context.identity, user=context.user, **arguments))

    return Tool(UPSERT, upsert), Tool(DELETE, delete), Tool(QUERY, query)
