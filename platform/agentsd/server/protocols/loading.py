"""Imports an adapter at its first use, off the event loop: the SDKs take a second or more."""

import asyncio
from importlib import import_module
from types import ModuleType

from agentsd.contracts.errors import NotFound


async def load(adapter: str, *, extra: str | None = None) -> ModuleType:
    try:
        return await asyncio.to_thread(import_module, f"{__package__}.{adapter}")
    except ModuleNotFoundError:
        if extra is None:
            raise
        raise NotFound(f"this protocol needs an extra on the server: pip install 'agentsd[{extra}]'") from None
