"""`knowledge.search`."""

from agentsd.contracts.errors import Failure, Fault, NotFound
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

_PASSAGE = object_schema(
    {
        "heading": field("string", "The headings above it."),
        "lines": field("array", "Its first and last line.", items={"type": "integer"}),
        "text": field("string", "Its text."),
        "score": field("number", "Between 0 and 1. It compares the results of one search."),
    }
)
SEARCH = ToolSpec(
    name="knowledge.search",
    description="Search documents. Gives the best passages, grouped by document, each with its heading and lines.",
    effect="read",
    input=object_schema(
        {
            "query": field("string", "A question or some words."),
            "knowledge": field("string", "The name of the Knowledge to search. Needed only if there are several."),
            "where": field("object", "Only documents whose metadata has these values. A list means any.", default={}),
            "limit": field("integer", "The most passages to return.", default=10, minimum=1, maximum=1000),
        },
        optional=("knowledge",),
    ),
    output={
        "type": "array",
        "items": object_schema(
            {
                "path": field("string", "The document's path."),
                "score": field("number", "That of its best passage."),
                "metadata": field("object", "The document's metadata."),
                "passages": field("array", "The best first.", items=_PASSAGE),
                "fallback": {
                    "type": ["string", "null"],
                    "description": "Why the search fell back to words, if it did.",
                },
            }
        ),
    },
)
SPECS = (SEARCH,)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    async def search(arguments: JsonObject, context: CallContext) -> list[JsonObject]:
        from agentsd.memory.knowledge import search_knowledge

        name, query, where, limit = (arguments[it] for it in ("knowledge", "query", "where", "limit"))
        try:
            matches = await search_knowledge(supplies, name, query, where, int(limit), context.spender)
        except NotFound as problem:
            raise Failure(str(problem), Fault.INVALID) from None
        return [
            {
                "path": match.path,
                "score": match.score,
                "metadata": match.metadata,
                "passages": [{key: getattr(it, key) for key in _PASSAGE["properties"]} for it in match.passages],
                "fallback": match.fallback,
            }
            for match in matches
        ]

    return (Tool(SEARCH, search, _with_its_knowledge),)


def _with_its_knowledge(arguments: JsonObject, context: CallContext) -> JsonObject:
    """The name is filled in before the gate, so that grants can match it."""
    declared = context.revision.knowledge
    if "knowledge" in arguments:
        return arguments
    if len(declared) == 1:
        return arguments | {"knowledge": next(iter(declared))}
    choices = ", ".join(f"{it.name} ({it.description})" if it.description else it.name for it in declared.values())
    raise Failure(
        f"name the `knowledge` to search: {choices}" if declared else "the project has no Knowledge", Fault.INVALID
    )
