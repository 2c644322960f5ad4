"""Works off the items that have no vector, a batch at a time, the newest first."""

import asyncio
import struct
from collections.abc import Sequence

from agentsd.manifests.model import Model
from agentsd.memory.embedding import EMBEDDED_LENGTH, Embeddings, space_of, unit
from agentsd.store.search import Scope
from agentsd.store.vectors import CountUnembedded, FindUnembedded, KeepVectors, ReadUnembedded, Unembedded
from agentsd.supplies import Spender, Supplies

_BATCH = 64
_FOUND_AT_ONCE = 1000 * _BATCH


class Backlog:
    """Finding them reads all of the owner's items, so that is done once for many batches."""

    def __init__(
        self, supplies: Supplies, owner: Scope | str, model: Model, dimensions: int | None = None, since: int = 0
    ) -> None:
        self._store = supplies.store
        self._embeddings = supplies.shared(Embeddings)
        self._agent = owner.agent if isinstance(owner, Scope) else owner
        self._model = model
        self._items = Unembedded(owner, space_of(model), dimensions)
        self._since = since
        self._found: list[int] = []
        self._found_all = False
        self._kept_any = False

    async def count(self) -> int:
        return await self._store.ask(CountUnembedded(self._items))

    async def advance(self, spender: Spender, *, background: bool = False) -> bool:
        """Embed and keep a batch. False once all that was found is done, and this is of no more use.

        Batches take turns, so that none is paid for twice.
        """
        if not self._found:
            self._found = await self._store.ask(FindUnembedded(self._items, self._since, _FOUND_AT_ONCE))
            self._found_all = len(self._found) < _FOUND_AT_ONCE
        if serials := self._found[-_BATCH:]:
            async with self._embeddings.turn(self._agent, self._model, background):
                if texts := await self._store.ask(ReadUnembedded(self._items, serials, EMBEDDED_LENGTH)):
                    vectors = await self._embeddings.of_texts(self._model, list(texts.values()), spender)
                    packed = await asyncio.to_thread(lambda: dict(zip(texts, map(_packed, vectors), strict=True)))
                    await self._store.ask(KeepVectors(self._agent, self._items.model, packed, not self._kept_any))
                    self._kept_any = True
            del self._found[-_BATCH:]
        return bool(self._found) or not self._found_all


def _packed(vector: Sequence[float]) -> bytes:
    return struct.pack(f"<{len(vector)}e", *unit(vector))
