"""The seam between the interpreter and an engine.

An engine records each effect's outcome under its key, and gives that same outcome whenever the key is asked for
again. The interpreter sees nothing else of the world, so running it again on the same record retraces its steps.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

from msgspec import Struct

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelReply
from agentsd.contracts.runs import Answer, WaitKind
from agentsd.contracts.values import Json, JsonObject

_T = TypeVar("_T")

PROGRESS = "progress"
"""The `logger` of the `log` events that hold a step's `progress`."""


class Deadline:
    """When a step's `timeout` runs out. Only an engine acts on it, and records that it did."""

    def __init__(self, length: float, now: float, outer: "Deadline | None") -> None:
        self.length = length
        self.at = now + length
        self._outer = outer

    def chain(self) -> list["Deadline"]:
        """This one, and those of the steps around it."""
        return [self, *self._outer.chain()] if self._outer else [self]

    def nearest(self) -> "Deadline":
        return min(self.chain(), key=lambda deadline: deadline.at)

    def restart(self, now: float) -> None:
        for deadline in self.chain():
            deadline.at = now + deadline.length


class ToolCall(Struct):
    tool: str
    arguments: JsonObject
    position: str
    """The same for every attempt, unlike the key."""
    deadline: Deadline | None
    offered: bool = True
    approved: bool = False
    check_only: bool = False
    """Only pass the gate, using up no limit, and give the arguments."""
    inner: bool = False
    """Made by a tool during its own call, which cannot be set aside to wait for a person or a restart."""


class ModelCall(Struct, frozen=True, kw_only=True):
    model: str | None
    params: JsonObject
    system: str
    messages: Sequence[JsonObject]
    prompt: str | None
    """What is new in the messages, for the record. A later turn adds only what is recorded already."""
    opening: str
    """The prompt that the conversation began with."""
    has_images: bool
    tools: list[JsonObject]
    schema: JsonObject | None
    on_thread: bool
    """Whether the earlier turns of the run's thread go between the system prompt and the messages."""
    deadline: Deadline | None


class ChildCall(Struct, frozen=True, kw_only=True):
    agent: str | None
    """None spawns a temporary agent, which is the caller with other instructions and fewer tools."""
    message: str
    thread: str | None
    instructions: str | None
    tools: tuple[str, ...] | None
    background: bool
    position: str
    """A second call at the same position resumes the child that failed, so its finished calls are not repeated."""
    deadline: Deadline | None
    depth: int


class Waiting(Struct, frozen=True, kw_only=True):
    kind: WaitKind
    seconds: float | None
    tool: str | None = None
    arguments: Json = None
    reason: str | None = None
    deadline: Deadline | None = None


class Failed(Struct, frozen=True):
    message: str
    fault: Fault


class Held(Struct, frozen=True):
    """The gate wants a person to approve the call, with exactly these arguments."""

    arguments: JsonObject
    expires: float


class Recalled(Struct, frozen=True):
    """What the cache had. After a miss, `slot` is where the result belongs."""

    slot: str | None
    value: Json = None


class Effects(Protocol):
    def now(self) -> float: ...

    def note(self, event_type: str, position: str, data: JsonObject | None = None, payload: Json = None) -> None:
        """Add an event to the timeline, unless one of that type and position is there."""

    def noted(self, event_type: str, position: str) -> bool: ...

    def tools(self, key: str, patterns: Sequence[str] | None) -> Awaitable[list[str]]:
        """The tools, among those that match, that the agent is granted."""

    def call_tool(self, key: str, call: ToolCall) -> Awaitable[Json | Failed | Held]:
        """Pass the gate and make the call. For a tool that the interpreter carries out, give the arguments."""

    def call_model(self, key: str, call: ModelCall) -> Awaitable[ModelReply | Failed]: ...

    def call_agent(self, key: str, call: ChildCall) -> Awaitable[Json | Failed]: ...

    def recall(self, key: str, subject: Json, lifetime: float, tool: str | None) -> Awaitable[Recalled]:
        """Look in the cache for a tool's result or, with no tool, a model's answer."""

    def affords_round(self, position: str, number: int, reserve: float) -> Awaitable[bool]:
        """Whether this round of a step would likely leave that share of the run's budget. The first always may run."""

    def wait(self, key: str, waiting: Waiting) -> Awaitable[Answer]:
        """Sleep, or wait for a person. The engine may drop the run meanwhile, and replay it later."""

    def together(self, branches: Sequence[Callable[[], Awaitable[_T]]]) -> Awaitable[list[_T | Failure]]:
        """Run branches at once, each to its end. When one fails, the waits of the others are abandoned."""
