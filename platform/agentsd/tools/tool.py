"""A tool that can be called, and the context that the platform's own tools are called in."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Protocol

from msgspec import Struct

from agentsd.compiler.revision import Revision
from agentsd.contracts.runs import Heritage
from agentsd.contracts.tools import ToolContext, ToolSpec
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.grant import Sandbox
from agentsd.policy.file_denials import FileDenials
from agentsd.supplies import Spender
from agentsd.tools.territory import Territory


class Confines(Protocol):
    """Where files may be touched."""

    @property
    def workspace(self) -> Path: ...

    @property
    def territory(self) -> Territory: ...

    @property
    def file_denials(self) -> FileDenials:
        """The paths that the agent's rules, or its callers', keep from every tool. `Workspace` applies them."""

    def unreachable(self, path: str) -> bool:
        """Whether a resolved path is the platform's own state, which no tool may read or list."""

    def read_only(self, path: str) -> bool:
        """Whether a resolved path holds manifests, prompts or tool code, which no tool may change."""

    def permits_path(self, path: str) -> bool:
        """Whether the grants would allow this same call on another workspace-relative path."""


class CallContext(ToolContext, Confines, Protocol):
    """The context as built-in tools see it."""

    @property
    def identity(self) -> str:
        """The name under which the agent's data is kept, which a rename does not change."""

    @property
    def root(self) -> str:
        """The run at the top of the calls between agents."""

    @property
    def revision(self) -> Revision:
        """The one that the run is on."""

    @property
    def trace(self) -> Mapping[str, str]:
        """The tracing headers to send with each request that the call makes."""

    @property
    def sandbox(self) -> Sandbox:
        """How closely the grants confine the programs that this call starts."""

    @property
    def spender(self) -> Spender:
        """Calls models within the run's budgets."""

    @property
    def time_left(self) -> Callable[[], float]:
        """Gives the seconds until the step's timeout or the end of the run's time budget."""

    @property
    def call_tool(self) -> Callable[[str, str, JsonObject], Awaitable[Json]]:
        """Takes a name, a tool and its arguments, and makes that call within this one, through the gate.

        The name is its position below this call's. When this call is made again, it finds the outcome by that name.
        """

    @property
    def lent(self) -> tuple[str, ...] | None:
        """For a spawned agent, the only tools that it has."""

    def heritage(self) -> Heritage:
        """What must bind a run that this call leads to. From then on the run's budget is shared."""

    def check_url(self, url: str) -> bool:
        """Raise unless the grants allow this same call on `url`. True if a rule names its host exactly."""

    def log(self, level: str, text: str) -> str:
        """Add a line to the timeline, from any thread. Returns it with secrets hidden."""

    def record(self, event_type: str, data: JsonObject, payload: Json = None) -> None:
        """Add an event that commits together with the call's result, or not at all. An artifact's needs no result."""


class Tool(Struct, frozen=True):
    """A tool that can be called. Its arguments have been checked against the spec, with defaults filled in."""

    spec: ToolSpec
    call: Callable[[JsonObject, CallContext], Awaitable[object]]
    resolve: Callable[[JsonObject, CallContext], JsonObject] | None = None
    """Rewrites arguments to what they really denote, such as a path without links. Grants match the result."""
    turn: Callable[[], AbstractAsyncContextManager[None]] | None = None
    """Held during the call. Entering it may wait, and comes before the intent is recorded, so nothing is in doubt."""
    grace: float = 0
    """For a tool that stops by itself at `time_left`: how many seconds more it may take to give its result."""
    takes_context: bool = False
    """Whether it is Python code that is handed the context, and so may find the workspace."""
