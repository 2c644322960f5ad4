"""A Toolset that is ready for calls."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from agentsd.contracts.errors import Failure
from agentsd.contracts.tools import ToolSpec
from agentsd.contracts.values import JsonObject
from agentsd.tools.tool import Tool


class Unreachable(Failure):
    """The service could not be reached, and nothing was done. It counts against the Toolset's circuit breaker."""


class Opened(NamedTuple):
    tools: dict[str, Tool]
    """By full name."""
    aclose: Callable[[], Awaitable[None]] | None = None
    prepare: Callable[[], Awaitable[object]] | None = None
    """Awaited before each call, for waiting that sends nothing, such as for a server to start."""
    discover: Callable[[], Awaitable[list[ToolSpec]]] | None = None
    """Asks the source which tools it has now, where `tools` are the pinned ones."""
    listen: Callable[[Callable[[JsonObject], None]], Awaitable[None]] | None = None
    """Hands over the source's notifications for as long as its connection lasts."""
    independent: frozenset[str] = frozenset()
    """The tools that do not reach the source itself, so that its circuit breaker neither stops nor hears them."""
