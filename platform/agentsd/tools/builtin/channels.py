"""`event.emit`. An event commits with its step, so a crash can neither lose nor double it."""

from agentsd.contracts import events
from agentsd.contracts.channels import CHANNEL_PATTERN, EMIT, check_event
from agentsd.contracts.errors import Failure, Fault, InvalidInput
from agentsd.contracts.schemas import field, object_schema
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.supplies import Supplies
from agentsd.tools.tool import CallContext, Tool

SPECS = (
    ToolSpec(
        name=EMIT,
        description="Send an event on a channel. Each trigger that listens there starts a run with it.",
        effect="idempotent",
        input=object_schema(
            {
                "channel": field("string", "The channel's name.", pattern=f"^{CHANNEL_PATTERN}$"),
                "data": {"description": "Any JSON value. Triggers read it as `event.data`.", "default": None},
            }
        ),
        output={"type": "null"},
    ),
)


async def _emit(arguments: JsonObject, context: CallContext) -> None:
    try:
        check_event(arguments["channel"], arguments["data"])
    except InvalidInput as error:
        raise Failure(str(error), Fault.INVALID) from None
    facts = {"channel": arguments["channel"], "user": context.user, "heritage": context.heritage()}
    context.record(events.EMITTED, facts, arguments["data"])


def tools(supplies: Supplies) -> tuple[Tool, ...]:
    return (Tool(SPECS[0], _emit),)
