"""What a process lends to tools and to memory. The service provides it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:  # checking a project reads the tools' specs, and needs none of these
    from agentsd.compiler.revision import Revision
    from agentsd.contracts.models import ModelReply, ModelRequest, Quote, Usage
    from agentsd.manifests.model import Model
    from agentsd.models.gateway import Gateway
    from agentsd.store.folder import StateFolder
    from agentsd.store.secrets import Secrets
    from agentsd.store.store import Store

_T = TypeVar("_T")


class Live(Protocol):
    """An applied revision."""

    number: int
    revision: Revision

    def identity(self, name: str, kind: str = "Agent") -> str:
        """The name under which its data is kept, which a rename does not change."""

    def name(self, identity: str, kind: str = "Agent") -> str: ...

    def granted(self, agent: str) -> list[str]: ...


class Spender(Protocol):
    """Makes model calls on an agent's account: reserved against its budgets first, and kept in the timeline."""

    async def complete(self, models: Sequence[Model], request: ModelRequest) -> ModelReply: ...

    async def spend(self, model: str, quote: Quote, call: Callable[[], Awaitable[tuple[_T, Usage]]]) -> _T:
        """For a call that is not a chat, such as one for speech."""


class Supplies(Protocol):
    root: Path
    secrets: Secrets

    @property
    def gateway(self) -> Gateway: ...

    @property
    def folder(self) -> StateFolder: ...

    @property
    def store(self) -> Store: ...

    async def live(self) -> Live | None: ...

    def record(self, event_type: str, data: object, payload: object = None, *, agent: str | None = None) -> None:
        """Add an event that belongs to no run, with secrets hidden. `agent` is an identity."""

    def shared(self, make: Callable[[Supplies], _T]) -> _T:
        """This process's one instance of a thing, made at first use. Its `aclose`, if it has one, ends it."""

    def background(self, identity: str, *, urgent: bool = False) -> Spender:
        """Spends an agent's or a Knowledge's daily budget outside any run.

        Unless it is `urgent`, a call starts only while no run is calling a model.
        """
