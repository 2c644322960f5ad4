"""Reading and changing what agents remember, as their operator."""

import time
from collections.abc import Sequence

from msgspec.structs import replace

from agentsd.contracts.errors import InvalidInput, NotFound
from agentsd.contracts.values import Json, JsonObject, check_depth, encode, plain
from agentsd.memory.values import Record, Values, delete_value, set_value
from agentsd.service.core import Core
from agentsd.service.who import whoami
from agentsd.store.memory import CountMemory, Holding, MemoryItem, PruneMemory


class Memory:
    def __init__(self, core: Core) -> None:
        self._core = core

    async def get(self, agent: str, key: str) -> Json:
        if item := await (await self._values(agent)).get(plain(key)):
            return item.value
        raise NotFound(f"the agent '{agent}' remembers nothing under '{key}'")

    async def list(self, agent: str, prefix: str = "") -> Sequence[MemoryItem]:
        return await (await self._values(agent)).items(plain(prefix))

    async def set(self, agent: str, key: str, value: object) -> None:
        try:
            value = plain(value)
        except (TypeError, ValueError, RecursionError) as error:
            raise InvalidInput(f"the value is not a JSON value: {error}") from None
        check_depth(value)
        set_value(await self._recorder(agent), key, value)
        await self._core.store.acknowledged()

    async def delete(self, agent: str, key: str) -> None:
        await self.get(agent, key)
        delete_value(await self._recorder(agent), key)
        await self._core.store.acknowledged()

    async def orphans(self) -> Sequence[Holding]:
        """What agents that no longer exist still remember."""
        live = await self._core.current()
        holdings = (replace(it, agent=live.name(it.agent)) for it in await self._core.store.ask(CountMemory()))
        return [holding for holding in holdings if holding.agent not in live.revision.agents]

    async def prune(self, agents: Sequence[str], *, by: str | None = None) -> None:
        """Delete the values and conversations of agents that no longer exist."""
        live = await self._core.current()
        if living := [agent for agent in agents if agent in live.revision.agents]:
            raise InvalidInput(f"the agent '{living[0]}' still exists; only a deleted agent's memory can be pruned")
        identities = [await self._core.identity(agent) for agent in agents]
        await self._core.store.ask(PruneMemory(identities, live.number, by or whoami()))

    async def _values(self, agent: str) -> Values:
        identity = await self._core.identity(agent)
        return Values(self._core.store, identity)

    async def _recorder(self, agent: str) -> Record:
        core, identity = self._core, await self._core.identity(agent)

        def record(event_type: str, data: JsonObject, payload: Json) -> None:
            facts = encode(data | {"by": whoami()})
            core.store.append(
                (time.time(), None, None, identity, event_type, None, facts, core.secrets.encode(payload))
            )

        return record
