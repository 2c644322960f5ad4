"""Errors, sorted by who must act on them."""

import difflib
from collections.abc import Collection, Iterable
from enum import StrEnum


class AgentsdError(Exception):
    """Something a user can cause and mend. It is shown as a message, never as a traceback."""


class NotFound(AgentsdError):
    """The caller named something that does not exist."""


class InvalidInput(AgentsdError):
    """The caller sent something malformed."""


class Conflict(AgentsdError):
    """The request was sound, but the state is not what it assumed."""


class Forbidden(AgentsdError):
    """The caller is known, and may not do this."""


class Overloaded(AgentsdError):
    """There is too much to do already. The same request may be sent again later."""


class StoreError(AgentsdError):
    """The store cannot be opened or written. An operator must act."""


class Unwritable(StoreError):
    """A commit failed, as on a full disk. The same request may be sent again."""


class Fault(StrEnum):
    """Why a call or a step failed, which decides what may happen next."""

    ERROR = "error"  # it did not work; another attempt might
    TIMEOUT = "timeout"  # it ran out of time, and is safe to attempt again
    INVALID = "invalid"  # its author must fix it; another attempt would fail alike
    DENIED = "denied"  # no grant allows it, or a person said no
    UNKNOWN = "unknown"  # a write was sent and nobody knows whether it took effect
    ABANDONED = "abandoned"  # it was only waiting, and another branch failed
    BUDGET = "budget"  # the run may spend no more


class Failure(AgentsdError):
    """A call or a step that failed."""

    def __init__(self, message: str, fault: Fault = Fault.ERROR) -> None:
        super().__init__(message)
        self.message = message
        self.fault = fault


class ToolError(Failure):
    """Raised by a tool to fail with exactly this message. It promises that nothing was changed."""


class OutcomeUnknown(Failure):
    """Raised by a tool that sent a request and cannot tell whether it took effect."""

    def __init__(self, message: str) -> None:
        super().__init__(message, Fault.UNKNOWN)


def suggestion(name: str, known: Iterable[str]) -> str | None:
    """What to tell someone who wrote `name` where one of `known` belongs."""
    choices = sorted(known)
    if close := difflib.get_close_matches(name, choices, n=1):
        return f"did you mean '{close[0]}'?"
    if 0 < len(choices) <= 12:
        return "choose from: " + ", ".join(choices)
    return None


def unknown(what: str, name: str, known: Iterable[str], advice: str = "") -> str:
    """The one-line message for a name that is not among `known`. `advice` comes before the suggestion."""
    return "; ".join(filter(None, (f"unknown {what} '{name}'", advice, suggestion(name, known))))


def check_known(what: str, name: str, known: Collection[str]) -> None:
    if name not in known:
        raise NotFound(unknown(what, name, known))


def reason_of(error: BaseException | None) -> str:
    """Its message or, since many of libraries' errors have none, its type."""
    return str(error) or type(error).__name__
