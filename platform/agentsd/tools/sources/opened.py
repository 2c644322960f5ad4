"""A Toolset that is ready for calls."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple

from agentsd.tools.tool import Tool


class Opened(NamedTuple):
    tools: dict[str, Tool]
    """By full name."""
    aclose: Callable[[], Awaitable[None]] | None = None
