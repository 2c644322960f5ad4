"""What a tool is: its spec, the context it is called in, and the `@tool` decorator."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal, Protocol, TypeAlias, TypeVar, get_args, overload

from msgspec import Struct

from agentsd.contracts.durations import seconds
from agentsd.contracts.values import JsonObject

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
        """The run's workspace, as an absolute path. It may not exist yet."""

    def secret(self, name: str) -> str:
        """The value of a secret that the tool's Toolset lists under `secrets`."""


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
