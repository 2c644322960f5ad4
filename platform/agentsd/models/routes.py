"""What the gateway needs from a way of reaching providers."""

import re
import time
from collections.abc import AsyncGenerator, Mapping
from email.utils import parsedate_to_datetime
from typing import Literal, Protocol, TypeAlias

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.values import Json, JsonObject
from agentsd.manifests.model import Model

Task: TypeAlias = Literal["embedding", "speech", "transcription", "image"]
"""What a model does other than chat."""

_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) (is )?too long|maximum (prompt|input) length"
    r"|maximum number of tokens allowed|tokens exceed the configured limit|reduce the length of the messages"
    r"|maximum model length|`max_new_tokens` must be",
    re.IGNORECASE,
)
_WINDOW = re.compile(
    r"(?:length is|length of|context size \(|tokens allowed \(|limit of|tokens >|\): Limit) ?([1-9]\d{2,7})\b"
)
# OpenAI says this with status 429, and Groq with 413. No wait makes room for such a request.
_OVER_A_MINUTES_TOKENS = re.compile(r"Request too large for .{0,300} tokens per min")
# Gemini, xAI and Anthropic say this with status 400.
_BAD_ACCOUNT = re.compile(r"API key (not valid|expired)|incorrect API key|credit balance is too low", re.IGNORECASE)
# Groq says this with status 400, of what its model wrote.
_BAD_GENERATION = re.compile(r"tool_use_failed|failed_generation|Tool call validation failed")
# Gemini sends no Retry-After.
_STATED_WAIT = re.compile(r'(?:retryDelay\\?": ?\\?"|Please retry in )(\d+(?:\.\d+)?)s')


class Route(Protocol):
    def send(self, model: Model, body: JsonObject, trace: Mapping[str, str]) -> AsyncGenerator[Json, None]:
        """Make one attempt, and yield the completion, or each chunk of it if `body` asks for a stream.

        Every failure is a `Failure`. Closing the generator closes the connection.
        """

    async def perform(self, model: Model, task: Task, body: JsonObject, trace: Mapping[str, str]) -> Json:
        """Make one attempt. The body and the answer have the shapes of OpenAI's API, and speech is bytes."""

    async def aclose(self) -> None: ...


class Transient(Failure):
    """A failure that may pass, so the gateway tries again."""

    def __init__(
        self, message: str, retry_after: float = 0.0, *, outage: bool = True, fault: Fault = Fault.ERROR
    ) -> None:
        super().__init__(message, fault)
        self.retry_after = retry_after
        self.outage = outage
        """Whether it speaks against the model's health, as a rate limit does not."""


class Resting(Transient):
    """The model is to be left alone for now. A call comes back to it only if no fallback answers."""


class Unfit(Failure):
    """This model will never take the call, but another might."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Fault.INVALID)


class WrongApi(Unfit):
    """OpenAI takes such a call only through its Responses API."""


class Overflow(Unfit):
    """The request exceeds the model's context window."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        stated = _WINDOW.search(message)
        self.window = int(stated[1]) if stated else None


def status_failure(status: int, detail: str, headers: Mapping[str, str]) -> Failure:
    """The failure that an HTTP status stands for."""
    if 300 <= status < 400:
        detail = "redirects are not followed; set `base_url` to the final address"
    wait = retry_after_seconds(headers.get("retry-after-ms", "0")) / 1000
    return classified(status, f"HTTP {status}: {detail}", wait or retry_after_seconds(headers.get("retry-after", "0")))


def classified(status: int, message: str, retry_after: float = 0.0) -> Failure:
    if status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(message)):
        return Overflow(message)
    if status == 429 and _OVER_A_MINUTES_TOKENS.search(message):
        return Overflow(message)
    if status == 429 and not retry_after and (stated := _STATED_WAIT.search(message)):
        retry_after = float(stated[1])
    if status in (408, 429) or status >= 500 or _BAD_GENERATION.search(message):
        return Transient(message, retry_after, outage=status >= 500)
    if status in (401, 402, 403) or _BAD_ACCOUNT.search(message):
        return Unfit(message)
    return Failure(message, Fault.INVALID)


def retry_after_seconds(header: str) -> float:
    """The header is a number of seconds or a date."""
    try:
        return float(header) if header[:1].isdigit() else parsedate_to_datetime(header).timestamp() - time.time()
    except ValueError:
        return 0.0
