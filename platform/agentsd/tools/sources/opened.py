"""A Toolset that is ready for calls."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from agentsd.contracts.errors import Failure
from agentsd.tools.tool import Tool


class Unreachable(Failure):
    """The service could not be reached, and nothing was done. It counts against the Toolset's circuit breaker."""


class Opened(NamedTuple):
    tools: dict[str, Tool]
    """By full name."""
    aclose: Callable[[], Awaitable[None]] | None = None
