"""Reading and changing what agents remember, as their operator."""

from collections.abc import Sequence

from msgspec.structs import replace

from agentsd.contracts.errors import InvalidInput, NotFound, Unwritable
from agentsd.contracts.values import Json, decode, plain, well_formed
from agentsd.engines.hosting import HOST
from agentsd.engines.intake import check_label
from agentsd.memory import values
from agentsd.memory.writes import Writes
from agentsd.service.core import Core
from agentsd.service.forgetting import Forgotten, forget
from agentsd.service.who import whoami
from agentsd.store.memory import CountMemory, Holding, PruneMemory
from agentsd.store.value_cache import Scope
from agentsd.store.values import GetValue, ListValues, MemoryItem

MAX_PAGE = 10_000
_MAX_PARTS = 16
"""The store gives about 4 MiB at a time."""


class Memory:
    """With `user`, a method works on the values that the agent keeps for that user; with `space`, on a shared
    space's; and with neither, on the agent's own."""

    def __init__(self, core: Core) -> None:
        self._core = core

    async def get(self, agent: str, key: str, *, user: str | None = None, space: str | None = None) -> Json:
        """The value under a key."""
        scope = await self._scope(agent, user, space)
        try:
            if found := await self._core.store.ask(GetValue(scope, plain(key))):
                return decode(found)
        except Unwritable:  # only the writer has the cache of values, but a list can be read on a full disk
            for item in await self._core.store.ask(ListValues(scope, plain(key), "", 1, ())):
                if item.key == key:
                    return item.value
        if scope.space:
            raise NotFound(f"the space '{space}' has nothing under '{key}'")
        whose = f" for the user '{user}'" if user else "; what it keeps for a user is found with --user"
        raise NotFound(f"the agent '{agent}' remembers nothing under '{key}'{whose}")

    async def list(
        self,
        agent: str,
        prefix: str = "",
        *,
        user: str | None = None,
        space: str | None = None,
        search: str = "",
        limit: int = 1000,
        after: str = "",
    ) -> Sequence[MemoryItem]:
        """Values in the order of their keys. `after` is the last key of the page before.

        With `search`, only those whose key or value holds each of its words.
        """
        if not 0 < limit <= MAX_PAGE:
            raise InvalidInput(f"a page has between 1 and {MAX_PAGE:,} values")
        scope, words = await self._scope(agent, user, space), values.words_of(plain(search))
        found: list[MemoryItem] = []
        for _ in range(_MAX_PARTS):
            last = found[-1].key if found else plain(after)
            part = await self._core.store.ask(ListValues(scope, plain(prefix), last, limit - len(found), words))
            found += part
            if not part or len(found) == limit:
                return found
        raise InvalidInput(f"these values are too large for one page; ask for at most {len(found):,} at a time")

    async def set(
        self,
        agent: str,
        key: str,
        value: Json,
        *,
        user: str | None = None,
        space: str | None = None,
        ttl: str | float | None = None,
    ) -> None:
        """Save a value. With `ttl`, such as `7d`, it expires after that long."""
        try:
            value = plain(value)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the value is not a JSON value: {error}") from None
        writes = await self._writes(agent)
        values.set_value(writes.record, await self._scope(agent, user, space), key, value, ttl)
        await writes.commit()

    async def delete(self, agent: str, key: str, *, user: str | None = None, space: str | None = None) -> None:
        """Forget the value under a key."""
        await self.get(agent, key, user=user, space=space)
        writes = await self._writes(agent)
        values.delete_value(writes.record, await self._scope(agent, user, space), key)
        await writes.commit()

    async def forget_user(self, user: str) -> Forgotten:
        """Cancel a user's runs, remove all that any agent keeps of them, and rewrite the store without their text."""
        if not user:  # any other name may have come with a delivery or an import
            raise InvalidInput("name the user to forget")
        return await forget(self._core, well_formed(user))

    async def orphans(self) -> Sequence[Holding]:
        """What agents that no longer exist still remember."""
        live = await self._core.current()
        holdings = (replace(it, agent=live.name(it.agent)) for it in await self._core.store.ask(CountMemory()))
        return [holding for holding in holdings if holding.agent != HOST and holding.agent not in live.revision.agents]

    async def prune(self, agents: Sequence[str]) -> None:
        """Delete the values, conversations, items and graphs of agents that no longer exist."""
        live = await self._core.current()
        if living := [agent for agent in agents if agent in live.revision.agents]:
            raise InvalidInput(f"the agent '{living[0]}' still exists; only a deleted agent's memory can be pruned")
        identities = [await self._core.identity(agent) for agent in agents]
        await self._core.store.ask(PruneMemory(identities, live.number, whoami()))

    async def _scope(self, agent: str, user: str | None, space: str | None) -> Scope:
        identity = await self._core.identity(agent)
        if user is not None and space is not None:
            raise InvalidInput("give a user or a space, not both: a space is the same for every user")
        if space is not None and space != values.OWN_SPACE:
            return Scope(space=values.checked_space(space))
        if user is not None:
            check_label("user", user)
        return Scope(identity, user)

    async def _writes(self, agent: str) -> Writes:
        return Writes(self._core, await self._core.identity(agent), {"by": whoami()})
