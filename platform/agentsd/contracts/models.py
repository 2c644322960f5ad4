"""The one shape of a model call. Messages are those of OpenAI's chat completions."""

from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts.values import JsonObject

Capability: TypeAlias = Literal["chat", "vision", "embedding", "speech", "transcription", "image"]


class Usage(Struct, frozen=True):
    """What a call or a run consumed."""

    input_tokens: int = 0
    output_tokens: int = 0
    usd: float = 0.0
    model_calls: int = 0
    tool_calls: int = 0
    unpriced_calls: int = 0
    """Model calls that `usd` leaves out, because their model has no known price."""
    cached_tokens: int = 0
    """Those of `input_tokens` that the provider read from its prompt cache."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.usd + other.usd,
            self.model_calls + other.model_calls,
            self.tool_calls + other.tool_calls,
            self.unpriced_calls + other.unpriced_calls,
            self.cached_tokens + other.cached_tokens,
        )


class ModelRequest(Struct, frozen=True, kw_only=True):
    messages: list[JsonObject]
    tools: list[JsonObject] = []
    """Each is `{name, description, parameters}`, under a name that every provider accepts."""
    schema: JsonObject | None = None
    """A JSON Schema that the reply's text should fit. Its root is an object."""
    params: JsonObject = {}
    """Overrides the Model's own `params`, key by key."""
    earlier: list[list[JsonObject]] = []
    """The thread so far, as the messages of each earlier run. They go between the system prompt and the rest."""
    headers: dict[str, str] = {}
    """Tracing headers, to be sent with it."""
    max_output: int | None = None
    """Set when a budget has no room for all the output that was quoted."""


class Quote(Struct, frozen=True):
    """The most that a call is expected to use, on the dearest model that might serve it."""

    input_tokens: int
    output_tokens: int
    input_usd: float
    usd_per_output_token: float


class ModelReply(Struct, frozen=True, kw_only=True):
    message: JsonObject
    """The assistant's message, fit to send back as it is: `role`, `content` (text or None), `tool_calls` if there
    are any, each with a distinct id and its arguments as text, and whatever signed data the provider wants back."""
    finish_reason: str
    model: str
    usage: Usage
    seconds: float = 0.0
    """How long the attempt that gave this reply took. Queueing and earlier attempts are not counted."""
    dropped: int = 0
    """How many messages were left out to fit the model's context window."""
