"""Budgets that outlive a run or a process: an agent's day, and a run's budget once background runs share it.

The journal says what was spent. A process leases a little more than it needs from the store and spends it with no
further asking, so these budgets hold across processes at almost no cost per call. A lease dies with its process.
"""

import asyncio
import random
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from weakref import WeakValueDictionary

from agentsd.contracts.errors import StoreError
from agentsd.policy.budget import Account, Cost, Dimension
from agentsd.store.store import Store
from agentsd.store.uses import Lease, ReadSpentElsewhere, Want

_SPARE = 0.02
_IDLE = 1.0
_POLL = 0.25


class Pool(Account):
    def __init__(self, counter: str, agent: str, dimension: Dimension, limit: float, period: str) -> None:
        super().__init__(agent, dimension, limit, period)
        self.counter = counter
        self.ceiling = 0.0
        self.known = False
        self.used = False


class Pools:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._pools: WeakValueDictionary[str, Pool] = WeakValueDictionary()
        self._leased: set[Pool] = set()
        self._leasing = asyncio.Lock()
        self._needs: dict[Pool, float] = {}
        self._waiting: dict[Account, deque[asyncio.Future[None]]] = {}
        self._returning: asyncio.Task[None] | None = None

    def pool(self, counter: str, agent: str, dimension: Dimension, limit: float, period: str) -> Pool:
        pool = self._pools.get(counter)
        if pool is None:
            pool = self._pools[counter] = Pool(counter, agent, dimension, limit, period)
        elif pool.limit != limit:
            pool.limit, pool.ceiling = limit, 0.0
        return pool

    async def cover(self, pools: Sequence[Pool], cost: Cost) -> None:
        """Lease enough for the cost, as far as each budget goes. All who wait meanwhile share the next request."""
        mine = {pool: cost[pool.dimension] for pool in pools}
        if not _short(mine):
            return
        self._needs |= mine
        async with self._leasing:
            if _short(mine):
                needs, self._needs = self._needs | mine, {}
                await self._lease(_short(needs))

    async def left(self, pools: Sequence[Pool]) -> list[float]:
        """How much of each budget nobody has spent."""
        await self.cover(pools, {pool.dimension: 0.0 for pool in pools})  # which reads what this process has spent
        elsewhere = await self._store.ask(ReadSpentElsewhere(self._store.folder.owner, [it.counter for it in pools]))
        return [pool.limit - pool.spent - elsewhere.get(pool.counter, 0.0) for pool in pools]

    async def await_room(self, blocker: Account, pools: Sequence[Pool]) -> None:
        """Wait until a call ends. Two processes that wait for each other's leases must not hold on to their own."""
        if blocker.calls:
            woken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            self._waiting.setdefault(blocker, deque()).append(woken)
            return await woken
        async with self._leasing:
            await self._lease(dict.fromkeys(pools, 0.0))
        return await asyncio.sleep(_POLL * random.uniform(0.5, 1.5))

    def wake_next(self, account: Account) -> None:
        """One waiter looks again. Unless it must go on waiting for this account, it then wakes the next."""
        queue = self._waiting.get(account)
        while queue:
            if not (woken := queue.popleft()).done():
                woken.set_result(None)
                break
        if not queue:
            self._waiting.pop(account, None)

    def close(self) -> None:
        if self._returning:
            self._returning.cancel()

    async def _lease(self, extras: dict[Pool, float]) -> None:
        if not extras:
            return
        wants = []
        for pool, extra in extras.items():
            committed = pool.spent + pool.reserved
            pool.ceiling = min(pool.ceiling, committed + extra)
            wants.append(Want(pool.counter, pool.limit, committed + extra if pool.known else None, extra))
        for pool, granted in zip(extras, await self._store.ask(Lease(self._store.folder.owner, wants)), strict=True):
            pool.ceiling, pool.held_elsewhere = granted.ceiling, granted.held_elsewhere
            if not pool.known:
                pool.known, pool.spent = True, granted.spent
            self._leased.add(pool)
        if self._returning is None or self._returning.done():
            self._returning = asyncio.create_task(self._return_idle())

    async def _return_idle(self) -> None:
        """Give back what is not being used, and what a large reservation left over."""
        while self._leased:
            await asyncio.sleep(_IDLE)
            async with self._leasing:
                idle = {pool: 0.0 for pool in self._leased if not pool.used and not pool.calls}
                ample = {it: it.limit * _SPARE for it in self._leased if it.free > 4 * it.limit * _SPARE}
                with suppress(StoreError):
                    await self._lease(ample | idle)
                    self._leased -= {pool for pool in idle if not pool.used}
            for pool in self._leased:
                pool.used = False


def _short(needs: dict[Pool, float]) -> dict[Pool, float]:
    """What to lease for each pool that cannot meet its need."""
    return {pool: need + pool.limit * _SPARE for pool, need in needs.items() if not pool.known or pool.free < need}
