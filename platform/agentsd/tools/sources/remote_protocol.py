"""The messages between a server and a harness: one JSON object a frame. `docs/remote-tools.md` describes them."""

from typing import Annotated, Any, Literal, TypeAlias

import msgspec
from msgspec import Meta, Struct

from agentsd.contracts.errors import InvalidInput
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import Json, JsonObject, parse
from agentsd.tools.sources.pins import MAX_MESSAGE_BYTES, MAX_TOOLS

VERSION = 1
PATH = "/connect/{toolset}"

_Short: TypeAlias = Annotated[str, Meta(max_length=255)]


class _Message(Struct, frozen=True, tag_field="type", tag=str.lower):
    """Keys that are not known are ignored, so that either side can gain some."""


class Register(_Message, frozen=True):
    """The first message of a connection. It is sent again when the tools change."""

    protocol: int
    harness: _Short
    """Random, and the same for as long as the harness remembers its calls."""
    tools: Annotated[list[ToolSpec], Meta(max_length=MAX_TOOLS)]
    """Named without the Toolset."""
    calls: list[str]
    """Those that it has received, and that are not released."""
    host: _Short = ""


class Registered(_Message, frozen=True):
    unpinned: list[str]
    """The tools that cannot be called until they are locked and applied."""


class Refused(_Message, frozen=True):
    """The connection ends, and another would be refused alike."""

    message: str


class Caller(Struct, frozen=True):
    run_id: str
    agent: str
    user: str | None
    thread: str | None
    idempotency_key: str


class Call(_Message, frozen=True):
    id: str
    tool: str
    arguments: JsonObject
    context: Caller
    timeout: float | None


class Release(_Message, frozen=True):
    """The server waits no longer: the harness cancels the call if it is running, and forgets it."""

    id: str


class Result(_Message, frozen=True):
    id: str
    value: Json = None


class Error(_Message, frozen=True):
    id: str
    message: str
    fault: Literal["error", "invalid", "unknown"] = "error"


class Log(_Message, frozen=True):
    id: str
    text: str
    level: _Short = "info"


class Ask(_Message, frozen=True):
    """A running call asks for a call of one of its agent's `memory.*` tools."""

    id: str
    number: int
    """Its own among the call's asks. One that is sent again is carried out once."""
    tool: _Short
    arguments: JsonObject


class Reply(_Message, frozen=True):
    id: str
    number: int
    value: Json = None
    error: str | None = None


FromHarness: TypeAlias = Register | Result | Error | Log | Ask
FromServer: TypeAlias = Registered | Refused | Call | Release | Reply


def read(frame: str | bytes, expected: Any) -> Any:
    if len(frame) > MAX_MESSAGE_BYTES:
        raise InvalidInput(f"a message has at most {MAX_MESSAGE_BYTES >> 20} MiB")
    try:
        return msgspec.convert(parse(frame), expected)
    except msgspec.ValidationError as error:
        raise InvalidInput(f"not a message of the protocol: {error}") from None


def check_fit(frame: str) -> str:
    """Refuse to send what the other side would refuse, since that would end the connection for all calls."""
    if len(frame.encode()) > MAX_MESSAGE_BYTES:
        raise InvalidInput(f"a message has at most {MAX_MESSAGE_BYTES >> 20} MiB")
    parse(frame)
    return frame
