import asyncio

import pytest

from agentsd.contracts.waiting import race, wait_at_most


async def test_a_race_gives_the_works_result_or_any_error_and_leaves_nothing_running():
    cleaned = []

    async def endless():
        try:
            await asyncio.Future()
        finally:
            await asyncio.sleep(0)
            cleaned.append(True)

    async def failing():
        raise KeyError("interrupted")

    assert await race(asyncio.sleep(0, "done"), endless()) == "done"
    assert await race(endless(), asyncio.sleep(0)) is None
    with pytest.raises(KeyError, match="interrupted"):
        await race(endless(), failing())
    assert cleaned == [True] * 3


async def test_a_bounded_wait_ends_by_its_time_or_its_event_and_can_be_cancelled():
    event = asyncio.Event()
    await wait_at_most(event, 0)
    cancelled, woken = (asyncio.create_task(wait_at_most(event, None)) for _ in range(2))
    await asyncio.sleep(0)
    assert not woken.done()
    cancelled.cancel()
    event.set()
    await asyncio.wait([cancelled, woken])
    assert (cancelled.cancelled(), woken.result()) == (True, None)
