"""What the table says of an operation. All else is read from the facade's method."""

from collections.abc import Callable
from importlib import import_module
from typing import Any, Literal, NamedTuple

PREFIX = "/api/v1"
MAX_BODY_BYTES = 25 << 20
KEY_HEADER = "Idempotency-Key"
KEY_PATTERN = "^[!-~]{1,255}$"
EVENT_ID_PATTERN = "^[0-9]{1,15}$"

_CLASSES = {"knowledge": "KnowledgeBases"}


class Page(NamedTuple):
    """How a list goes on: the parameter `cursor` takes this `field` of the first or last `item`."""

    cursor: str
    field: str
    item: Literal[0, -1] = -1


class Operation(NamedTuple):
    method: Literal["GET", "POST", "PUT", "DELETE"]
    path: str
    """Below the prefix. Each `{name}` is a parameter of the method, and `{name:path}` may hold slashes."""
    scope: str
    """The scopes that allow it, with spaces between. Any one will do."""
    name: str
    """The facade and its method."""
    own: bool = False
    """The scope `run` allows it too, if that token started the run `run_id`."""
    page: Page | None = None
    body: str | None = None
    """The parameter that the whole body is for. The others are then in the query."""
    key: str | None = None
    """The parameter that takes the idempotency key."""
    keyless: bool = False
    """A POST whose answer is never stored: sending it again does no harm, or the answer is a secret."""

    @property
    def scopes(self) -> list[str]:
        return self.scope.split()

    @property
    def admitting_scopes(self) -> list[str]:
        """With `run` too, where that reaches the token's own runs."""
        return self.scopes + ["run"] * self.own

    @property
    def takes_key(self) -> bool:
        return self.method == "POST" and not self.keyless

    @property
    def facade(self) -> str:
        return self.name.partition(".")[0]

    @property
    def member(self) -> str:
        return self.name.partition(".")[2]

    def function(self) -> Callable[..., Any]:
        found: Callable[..., Any] = getattr(facade_class(self.facade), self.member)
        return found


def facade_class(name: str) -> type:
    found: type = getattr(import_module(f"agentsd.service.{name}"), _CLASSES.get(name, name.title()))
    return found
