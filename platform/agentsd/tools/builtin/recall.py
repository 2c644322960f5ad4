"""`memory.remember` and `memory.recall`."""

from datetime import datetime

from agentsd.contracts.errors import Failure, Fault, InvalidInput
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.memory.items import MAX_LABEL_LENGTH, remember
from agentsd.store.item_projections import MAX_TEXT_LENGTH
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool


def _label(description: str) -> JsonObject:
    return {"type": ["string", "null"], "description": description, "maxLength": MAX_LABEL_LENGTH}


REMEMBER = ToolSpec(
    name="memory.remember",
    description="Keep a text, so that memory.recall can find it in later runs. Write it so that it stands alone.",
    effect="idempotent",
    input=object_schema(
        {
            "text": field("string", "What to remember.", minLength=1, maxLength=MAX_TEXT_LENGTH),
            "key": _label("A name for it. It replaces the text that was remembered under that name."),
            "thread": _label("The conversation that it is the next line of, if it is one."),
            "speaker": _label("Who said it."),
            "at": _label("When it was said, as an ISO date or time. By default, now."),
        },
        optional=("key", "thread", "speaker", "at"),
    ),
    output={"type": "null"},
)
RECALL = ToolSpec(
    name="memory.recall",
    description="Search what was remembered and what was said in earlier conversations. The best match comes first.",
    effect="read",
    input=object_schema(
        {
            "query": field("string", "A question or some words. It may name a date, or a time such as `last week`."),
            "limit": field("integer", "The most to return.", default=10, minimum=1, maximum=1000),
        }
    ),
    output={
        "type": "array",
        "items": object_schema(
            {
                "key": _label("The name that it was remembered under."),
                "text": field("string", "The text."),
                "score": field("number", "Between 0 and 1. It compares the results of one search."),
                "kind": field("string", "`note`, `turn`, `summary` or `preference`."),
                "at": field("string", "When it was said."),
                "thread": _label("Its conversation."),
                "speaker": _label("Who said it."),
                "fallback": {
                    "type": ["string", "null"],
                    "description": "Why the search fell back to words, if it did.",
                },
            }
        ),
    },
)
SPECS = (REMEMBER, RECALL)


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    async def keep(arguments: JsonObject, context: CallContext) -> None:
        labels: JsonObject = {name: arguments.get(name) or None for name in ("key", "thread", "speaker")}
        try:
            remember(context.record, arguments["text"], user=context.user, at=_instant(arguments.get("at")), **labels)
        except InvalidInput as problem:
            raise Failure(str(problem), Fault.INVALID) from None

    async def recall(arguments: JsonObject, context: CallContext) -> list[JsonObject]:
        from agentsd.memory.recall import Recall

        found = await supplies.shared(Recall).search(
            context.identity,
            arguments["query"],
            user=context.user,
            limit=int(arguments["limit"]),
            spender=context.spender,
        )
        return [
            {
                "key": hit.item.key,
                "text": hit.item.text,
                "score": hit.score,
                "kind": hit.item.kind,
                "at": hit.item.at.replace(microsecond=0),
                "thread": hit.item.thread,
                "speaker": hit.item.speaker,
                "fallback": found.fallback,
            }
            for hit in found.hits
        ]

    return Tool(REMEMBER, keep), Tool(RECALL, recall)


def _instant(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise InvalidInput(f"`at` must be an ISO date or time, such as 2027-01-31T09:00:00Z, not '{text}'") from None
