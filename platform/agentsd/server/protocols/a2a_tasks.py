"""A run in A2A's terms, and a message in ours."""

from contextlib import suppress
from typing import Any, NamedTuple

from a2a import types
from a2a.helpers import new_data_part
from google.protobuf.json_format import MessageToDict, ParseError

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.runs import Attachment, Run
from agentsd.contracts.values import Json, encode
from agentsd.server.protocols.files import attachment_of
from agentsd.server.protocols.following import open_waits, why_no_output
from agentsd.server.protocols.routes import MAX_A2A_VALUES
from agentsd.tools.sources.a2a_values import data_of
from agentsd.triggers.crowding import holds_more

_STATES = {
    "queued": types.TaskState.TASK_STATE_SUBMITTED,
    "succeeded": types.TaskState.TASK_STATE_COMPLETED,
    "failed": types.TaskState.TASK_STATE_FAILED,
    "cancelled": types.TaskState.TASK_STATE_CANCELED,
}


class Content(NamedTuple):
    text: str
    data: list[Json]
    attachments: list[Attachment]
    skill: str | None

    @classmethod
    def of(cls, message: types.Message) -> "Content":
        if any(part.HasField("url") for part in message.parts):
            raise InvalidInput("send a file's bytes; no URL is fetched")
        skill = MessageToDict(message.metadata).get("skill")
        return cls(
            "\n\n".join(part.text for part in message.parts if part.text),
            [data_of(part) for part in message.parts if part.HasField("data")],
            [attachment_of(it.filename, it.media_type, it.raw) for it in message.parts if it.HasField("raw")],
            None if skill is None else str(skill),
        )


def ids_of(run: Run) -> dict[str, Any]:
    return {"task_id": run.id, "context_id": run.thread or run.id}


def task_of(run: Run) -> types.Task:
    artifacts = [output_of(run.output)] if run.status == "succeeded" else []
    return types.Task(id=run.id, context_id=run.thread or run.id, status=status_of(run), artifacts=artifacts)


def output_of(output: Json) -> types.Artifact:
    part = types.Part(text=output) if isinstance(output, str) else _data(output)
    return types.Artifact(artifact_id="output", name="output", parts=[part])


def _data(value: Json) -> types.Part:
    """As JSON text where protobuf would round an integer, cannot nest so deep, or would take long."""
    text = encode(value)
    with suppress(ParseError, OverflowError):
        if not holds_more(text.encode(), MAX_A2A_VALUES) and data_of(part := new_data_part(value)) == value:
            return part
    return types.Part(text=text, media_type="application/json")


def status_of(run: Run) -> types.TaskStatus:
    waits = open_waits(run)
    unfinished = types.TaskState.TASK_STATE_INPUT_REQUIRED if waits else types.TaskState.TASK_STATE_WORKING
    status = types.TaskStatus(state=_STATES.get(run.status, unfinished))
    if moment := run.ended_at or max((wait.since for wait in waits), default=None):
        status.timestamp.FromDatetime(moment)
    if waits or run.status == "failed":
        parts = [types.Part(text=why_no_output(run))]
        if waits:
            listed = [{"call": it.id, "kind": it.kind, "tool": it.tool, "arguments": it.arguments} for it in waits]
            parts.append(_data({"waits": listed}))
        message_id = "-".join([run.id, run.status, *(wait.id for wait in waits)])
        status.message.CopyFrom(
            types.Message(message_id=message_id, role=types.Role.ROLE_AGENT, parts=parts, **ids_of(run))
        )
    return status
