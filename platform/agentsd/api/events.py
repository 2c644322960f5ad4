"""Server-sent events: how what a facade yields is written, read back and described."""

from typing import NamedTuple, TypeAlias

import msgspec

from agentsd.api.errors import Refusal
from agentsd.contracts import events
from agentsd.contracts.events import Event
from agentsd.contracts.runs import Run
from agentsd.contracts.values import JsonObject, encode
from agentsd.service.logs import LogLine, LogPage

END, ERROR, LINE = "end", "error", "line"
KEEP_ALIVE = ": still here\n\n"
KEEP_ALIVE_EVERY = 15.0

Item: TypeAlias = Event | Run | LogPage | Refusal


class Writer:
    def __init__(self) -> None:
        self._through: int | None = None

    def write(self, item: Item) -> str:
        """It is empty if the item says nothing new."""
        if isinstance(item, Event):
            return _frame(item.type, item, None if item.type == events.MODEL_DELTA else item.seq)
        if not isinstance(item, LogPage):
            return _frame(END if isinstance(item, Run) else ERROR, item, None)
        moved, self._through = item.through != self._through, item.through
        return "".join(_frame(LINE, line, line.seq) for line in item.lines) + f"id: {item.through}\n\n" * moved


def _frame(name: str, data: object, number: int | None) -> str:
    return ("" if number is None else f"id: {number}\n") + f"event: {name}\ndata: {encode(data)}\n\n"


def read(name: str, data: str, number: str) -> Item:
    """The item in an event. One with only an id tells how far the log has been searched."""
    if name == LINE or not data:
        return LogPage([msgspec.json.decode(data, type=LogLine)] if data else [], int(number))
    item: Item = msgspec.json.decode(data, type={END: Run, ERROR: Refusal}.get(name, Event))
    return item


class Kind(NamedTuple):
    """Events of a run whose `data` and `payload` have a shape that callers may rely on."""

    title: str
    types: tuple[str, ...]
    description: str
    data: tuple[str, ...] = ()
    """The keys that it surely has. Each holds text."""
    payload: JsonObject | None = None


KINDS = (
    Kind(
        "TextDelta",
        (events.MODEL_DELTA,),
        "A piece of a model's text, with `data.offset` characters before it. It has no id and is not stored: each "
        "connection gets an unfinished reply from offset 0, and `model.finished` has the whole message.",
        payload={"type": "string"},
    ),
    Kind(
        "ModelFinished",
        (events.MODEL_FINISHED,),
        "A model's reply. The payload is the message.",
        ("model",),
        {"type": "object"},
    ),
    Kind(
        "ToolCall",
        (events.TOOL_STARTED, events.TOOL_HELD),
        "A call begins, or is held for approval. The payload is its arguments.",
        ("tool",),
        {"type": "object"},
    ),
    Kind(
        "ToolResult", (events.TOOL_FINISHED,), "The call at this position ended. The payload is its result.", ("tool",)
    ),
    Kind("ToolError", (events.TOOL_FAILED, events.TOOL_DENIED), "A call failed or was denied.", ("tool", "error")),
    Kind("Step", (events.STEP_STARTED, events.STEP_FINISHED, events.STEP_SKIPPED), "`position` names the step."),
    Kind(
        "Failure",
        (events.STEP_FAILED, events.STEP_RETRYING, events.MODEL_FAILED, events.RUN_FAILED),
        "A step, an attempt, a model's call or a run failed.",
        ("error",),
    ),
)
