"""What a tool is: its spec, the context it is called in, and the `@tool` decorator."""

from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, get_args, overload

from msgspec import Struct

from agentsd.contracts.durations import seconds
from agentsd.contracts.values import Json, JsonObject

Effect: TypeAlias = Literal["read", "idempotent", "write"]
OnUnknown: TypeAlias = Literal["wait", "retry", "fail"]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class RetryPolicy(Struct, frozen=True):
    attempts: int = 3
    backoff: float = 1.0
    max_backoff: float = 300.0


class ToolSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """All that can be known of a tool without running it.

    In `input`, a property with `format: path` is matched by grants as a path. One with `format: uri`, or named
    `url`, gives grants the `host` to match.
    """

    name: str
    description: str = ""
    effect: Effect
    input: JsonObject
    output: JsonObject | None = None
    on_unknown: OnUnknown = "wait"
    timeout: float | None = None
    retry: RetryPolicy | None = None
    cache: float | None = None
    """Both hold wherever a step does not set its own, in agent loops too."""


class ToolContext(Protocol):
    """What a tool may know of the call it serves. A parameter of this type is filled in and hidden from models."""

    @property
    def run_id(self) -> str: ...

    @property
    def agent(self) -> str: ...

    @property
    def user(self) -> str | None: ...

    @property
    def thread(self) -> str | None: ...

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt at this call, across crashes too, and for no other call."""

    @property
    def workspace(self) -> Path:
        """The agent's folder, as an absolute path. It may not exist yet."""

    def secret(self, name: str) -> str:
        """The value of a secret that the tool's Toolset lists under `secrets`."""


class CallContext(ToolContext, Protocol):
    """The context as built-in tools see it."""

    @property
    def identity(self) -> str:
        """The name under which the agent's data is kept, which a rename does not change."""

    def unreachable(self, path: Path) -> bool:
        """Whether a resolved path is the platform's own state, which no tool may read or list."""

    def read_only(self, path: Path) -> bool:
        """Whether a resolved path holds manifests, prompts or tool code, which no tool may change."""

    def permits_path(self, path: str) -> bool:
        """Whether the grants would allow this same call on another workspace-relative path."""

    def check_url(self, url: str) -> bool:
        """Raise unless the grants allow this same call on `url`. True if a rule names its host exactly."""

    def log(self, level: str, text: str) -> str:
        """Add a line to the timeline, from any thread. Returns it with secrets hidden."""

    def record(self, event_type: str, data: JsonObject, payload: Json = None) -> None:
        """Add an event that commits together with the call's result, or not at all."""


class Tool(Struct, frozen=True):
    """A tool that can be called. Its arguments have been checked against the spec, with defaults filled in."""

    spec: ToolSpec
    call: Callable[[JsonObject, CallContext], Awaitable[object]]
    resolve: Callable[[JsonObject, CallContext], JsonObject] | None = None
    """Rewrites arguments to what they really denote, such as a path without links. Grants match the result."""


class ToolOptions(Struct, frozen=True, kw_only=True):
    """What `@tool` was told. It is kept on the function, as `__agentsd_tool__`."""

    effect: Effect
    name: str | None
    description: str | None
    input: JsonObject | None
    on_unknown: OnUnknown
    timeout: float | None
    retry: RetryPolicy | None
    cache: float | None


@overload
def tool(function: _Function, /) -> _Function: ...


@overload
def tool(
    *,
    effect: Effect = ...,
    name: str | None = ...,
    description: str | None = ...,
    input: JsonObject | None = ...,
    on_unknown: OnUnknown = ...,
    timeout: str | float | None = ...,
    retry: int | Mapping[str, Any] | None = ...,
    cache: str | float | None = ...,
) -> Callable[[_Function], _Function]: ...


def tool(
    function: _Function | None = None,
    /,
    *,
    effect: Effect = "write",
    name: str | None = None,
    description: str | None = None,
    input: JsonObject | None = None,
    on_unknown: OnUnknown = "wait",
    timeout: str | float | None = None,
    retry: int | Mapping[str, Any] | None = None,
    cache: str | float | None = None,
) -> _Function | Callable[[_Function], _Function]:
    """Mark a function, sync or async, as a tool. Its schema comes from its hints and docstring, or from `input`."""
    for option, value, allowed in (("effect", effect, Effect), ("on_unknown", on_unknown, OnUnknown)):
        if value not in get_args(allowed):
            raise ValueError(f"{option} must be one of {', '.join(get_args(allowed))}, not {value!r}")
    options = ToolOptions(
        effect=effect,
        name=name,
        description=description,
        input=input,
        on_unknown=on_unknown,
        timeout=None if timeout is None else seconds(timeout),
        retry=None if retry is None else _retry_policy({"attempts": retry} if isinstance(retry, int) else retry),
        cache=None if cache is None else seconds(cache),
    )

    def mark(target: _Function) -> _Function:
        target.__agentsd_tool__ = options  # type: ignore[attr-defined]
        return target

    return mark if function is None else mark(function)


def _retry_policy(settings: Mapping[str, Any]) -> RetryPolicy:
    fields: dict[str, Any] = {key: value if key == "attempts" else seconds(value) for key, value in settings.items()}
    policy = RetryPolicy(**fields)
    if not isinstance(policy.attempts, int) or not 1 <= policy.attempts <= 1000:
        raise ValueError("retry takes between 1 and 1000 attempts")
    return policy
