"""Threads for a library that blocks on the network. The loop's own are few, and files and DNS need them."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from agentsd.supplies import Supplies

_T = TypeVar("_T")

THREADS = 32


class Workers:
    """Make it with `supplies.shared`."""

    def __init__(self, supplies: Supplies) -> None:
        self._pool = ThreadPoolExecutor(THREADS, "agentsd-source")

    async def run(self, work: Callable[..., _T], *arguments: object) -> _T:
        return await asyncio.get_running_loop().run_in_executor(self._pool, work, *arguments)

    async def aclose(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
