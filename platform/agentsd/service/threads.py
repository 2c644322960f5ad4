"""Looking at agents' conversations."""

from collections.abc import Sequence

from agentsd.contracts.errors import NotFound
from agentsd.service.core import Core
from agentsd.store.threads import ListThreads, ReadTurns, Thread, Turn


class Threads:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def list(
        self, agent: str, *, user: str | None = None, limit: int = 50, before: int | None = None
    ) -> Sequence[Thread]:
        """An agent's conversations, the latest to be spoken in first. `before` is a `last_seq`."""
        identity = await self._core.identity(agent)
        return await self._core.store.ask(ListThreads(identity, user, limit, before))

    async def get(
        self, agent: str, thread: str, *, user: str | None = None, limit: int = 50, before: int | None = None
    ) -> Sequence[Turn]:
        """The latest turns of a conversation, oldest first. Each user has their own under one name."""
        identity = await self._core.identity(agent)
        turns = await self._core.store.ask(ReadTurns(identity, thread, user, limit, before))
        if not turns and before is None:
            whose = f"with the user '{user}'" if user else "without a user"
            raise NotFound(f"the agent '{agent}' has no thread '{thread}' {whose}")
        return turns
