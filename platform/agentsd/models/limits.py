"""How a model's context window is shared between a call's input and its output."""

from typing import NamedTuple

from agentsd.contracts.errors import Failure, Fault
from agentsd.contracts.models import ModelRequest
from agentsd.contracts.values import JsonObject
from agentsd.manifests.model import Model
from agentsd.models.prices import Listing

DEFAULT_OUTPUT = 16_384
CAP_NAMES = ("max_completion_tokens", "max_tokens")


class Limits(NamedTuple):
    room: int | None
    """The most input tokens, if the window is known."""
    output: int
    cap: JsonObject
    """The parameter that holds the model to `output`. It is empty where a server might refuse it."""


def limits(model: Model, listing: Listing, request: ModelRequest, window: int | None = None) -> Limits:
    """`window` is what the provider has said that the context window is, if it has."""
    window = window or model.context or listing.context
    # OpenAI's reasoning models refuse the older name, even through a proxy.
    usual_name = "max_completion_tokens" if listing.provider == "openai" else "max_tokens"
    name, cap = _asked(model, request) or (usual_name, _default_cap(model, listing, request, window))

    reserved = cap or DEFAULT_OUTPUT
    if window:
        reserved = min(reserved, window // (2 if cap else 4))
    # The room does not depend on `max_output`, or a call could read more than it was quoted.
    room = window - reserved if window else None
    if request.max_output is not None:
        cap = min(request.max_output, cap or reserved)
    return Limits(room, DEFAULT_OUTPUT, {}) if cap is None else Limits(room, cap, {name: cap})


def _asked(model: Model, request: ModelRequest) -> tuple[str, int] | None:
    """The two names are one parameter, so a request overrides its Model under either."""
    params = request.params if any(name in request.params for name in CAP_NAMES) else model.params
    for name in CAP_NAMES:
        if (cap := params.get(name)) is not None:
            if type(cap) is not int or cap < 1:
                raise Failure(f"the parameter {name} must be a whole number above 0, not {cap!r}", Fault.INVALID)
            return name, cap
    return None


def _default_cap(model: Model, listing: Listing, request: ModelRequest, window: int | None) -> int | None:
    if not listing.provider:
        return None
    # Anthropic refuses a cap that does not exceed the budget for thinking.
    match request.params.get("thinking", model.params.get("thinking")):
        case {"budget_tokens": int(budget)}:
            cap = DEFAULT_OUTPUT + budget
        case _:
            cap = DEFAULT_OUTPUT
    return min(cap, listing.max_output or cap, window // 2 if window else cap)
