"""What the gateway needs from a way of reaching providers."""

import time
from collections.abc import AsyncGenerator, Mapping
from email.utils import parsedate_to_datetime
from typing import Protocol

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.model import Model


class Route(Protocol):
    def send(self, model: Model, body: JsonObject) -> AsyncGenerator[Json, None]:
        """Make one attempt, and yield the completion, or each chunk of it if `body` asks for a stream.

        Every failure is a `Failure`. Closing the generator closes the connection.
        """

    async def aclose(self) -> None: ...


class Transient(Failure):
    """A failure that may pass, so the gateway tries again."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def status_failure(status: int, detail: str, headers: Mapping[str, str]) -> Failure:
    """The failure that an HTTP status stands for."""
    if status in (408, 429) or status >= 500:
        return Transient(f"HTTP {status}: {detail}", _retry_after(headers.get("retry-after", "0")))
    if 300 <= status < 400:
        detail = "redirects are not followed; set `base_url` to the final address"
    return Failure(f"HTTP {status}: {detail}", Fault.INVALID)


def _retry_after(header: str) -> float:
    """The header is a number of seconds or a date."""
    try:
        return float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0.0
