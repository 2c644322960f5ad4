import asyncio

from agentsd import tool
from agentsd.harness import Harness
from tests.support.harnesses import Relay
from tests.support.hosted import hosted
from tests.support.sandbox import eventually
from tests.support.toolsets import apply, declare


@tool(effect="read")
def battery() -> int:
    return 80


async def test_a_harness_with_no_callbacks_says_why_it_gets_no_calls(project, caplog):
    declare(project, "r", remote={})
    async with hosted(project) as (platform, api), Relay(api.base_url.port) as relay:
        await apply(platform)
        running = asyncio.create_task(
            Harness(str(relay.url), "r", token=platform.core.folder.token(), tools=[battery]).run()
        )
        try:
            await eventually(lambda: "`platform tools lock` and `apply`: battery" in caplog.text)
            relay.cut()
            await eventually(lambda: "not connected: the connection was lost" in caplog.text)
        finally:
            running.cancel()
            await asyncio.wait([running])
