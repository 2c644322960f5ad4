"""Ways to wait that asyncio leaves to its users."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

_T = TypeVar("_T")


async def race(work: Coroutine[Any, Any, _T], *interruptions: Coroutine[Any, Any, None]) -> _T | None:
    """The work's result, or None if an interruption ends first. Any one's error is raised. Nothing is left running."""
    working = asyncio.create_task(work)
    tasks: list[asyncio.Task[Any]] = [working, *map(asyncio.create_task, interruptions)]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await end_tasks(tasks)
    for task in tasks:
        if not task.cancelled():
            task.result()
    return None if working.cancelled() else working.result()


async def end_tasks(tasks: Collection[asyncio.Task[Any]]) -> None:
    """Cancel them, and wait until they have cleaned up. Their errors are not raised."""
    for task in tasks:
        task.cancel()
    if tasks:
        await asyncio.wait(tasks)


async def wait_at_most(event: asyncio.Event, seconds: float | None) -> None:
    """Return when the event is set or the time is up. With None there is no limit."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def in_thread(function: Callable[..., _T], *arguments: object) -> _T:
    """Unlike `asyncio.to_thread`, this never leaves the thread working on files that its caller goes on to remove."""
    return await to_the_end(asyncio.to_thread(function, *arguments))


async def to_the_end(work: Awaitable[_T]) -> _T:
    """Await work that must not be left half done. A cancellation takes effect after it."""
    future = asyncio.ensure_future(work)
    cancelled = None
    while not future.done():
        try:
            await asyncio.wait([future])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        future.exception()
        raise cancelled
    return future.result()
