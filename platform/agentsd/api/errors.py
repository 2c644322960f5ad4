"""The one shape of an error, and how it stands for an exception on either side of the wire."""

from typing import Literal, TypeAlias

from msgspec import Struct

from agentsd.contracts.errors import AgentsdError, Conflict, Forbidden, InvalidInput, NotFound, Overloaded, StoreError
from agentsd.manifests.diagnostics import Diagnostic, ProjectError

Code: TypeAlias = Literal[
    "invalid",
    "unauthorized",
    "forbidden",
    "not_found",
    "method_not_allowed",
    "too_slow",
    "conflict",
    "too_large",
    "overloaded",
    "internal",
    "unavailable",
]


class Unauthorized(Forbidden):
    """The token is missing or unknown, or is no longer good."""


class TooLarge(InvalidInput):
    """The body is past the limit."""


class TooSlow(AgentsdError):
    """The body did not arrive in time."""


CODES: dict[int, Code] = {
    400: "invalid",
    401: "unauthorized",
    403: "forbidden",
    404: "not_found",
    405: "method_not_allowed",
    408: "too_slow",
    409: "conflict",
    413: "too_large",
    429: "overloaded",
    500: "internal",
    503: "unavailable",
}
STATUSES: dict[type[AgentsdError], int] = {
    TooLarge: 413,
    InvalidInput: 400,
    Unauthorized: 401,
    Forbidden: 403,
    NotFound: 404,
    TooSlow: 408,
    Conflict: 409,
    Overloaded: 429,
    StoreError: 503,
}


class Problem(Struct, frozen=True, omit_defaults=True):
    code: Code
    message: str
    diagnostics: list[Diagnostic] = []
    """What is wrong with a project's files."""

    def exception(self) -> AgentsdError:
        if self.diagnostics:
            return ProjectError(self.diagnostics)
        return next((kind for kind, status in STATUSES.items() if CODES[status] == self.code), AgentsdError)(
            self.message
        )


class Refusal(Struct, frozen=True):
    """The body of every answer whose status is 400 or above."""

    error: Problem
