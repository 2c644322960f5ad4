"""What is said while runs have no worker to go to, or no way to one."""

from tests.support.engines import on_temporal
from tests.support.engines import project as project
from tests.support.harnesses import Relay
from tests.support.sandbox import eventually
from tests.support.skills import one_skill

pytestmark = on_temporal


async def outages(platform):
    return {it.name: it.reason for it in (await platform.health.report()).down}


async def until(platform, *names):
    async def reached():
        return list(await outages(platform)) == list(names)

    await eventually(reached)
    return await outages(platform)


async def test_a_worker_counts_only_while_it_reaches_temporal(project, temporal):
    project.manifests(one_skill("x: {value: 1}"))
    async with project.open(workers=0) as platform, Relay(temporal.port) as relay:
        await platform.apply(await platform.plan())
        project.engine = relay.url.replace("http", "temporal")

        async def counted():
            return (await platform.applied.status()).workers

        async def not_counted():
            return not await counted()

        async with project.worker():
            await eventually(counted)
            relay.cut()
            await eventually(not_counted)
            run = await platform.runs.start("a", skill="s")
            assert "is polling Temporal" in (await until(platform, "workers"))["workers"]
            relay.is_open = True
            assert (await platform.runs.finish(run.id)).output == 1
            await until(platform)


async def test_temporal_is_up_again_with_no_run_to_show_it(project, temporal):
    project.manifests(one_skill("x: {value: 1}"))
    async with Relay(temporal.port) as relay:
        relay.cut()
        project.engine = relay.url.replace("http", "temporal") + "?takeover=1s"
        async with project.open(workers=0) as platform:
            await platform.apply(await platform.plan())
            run = await platform.runs.start("a", skill="s")
            await until(platform, "temporal")
            await platform.runs.cancel(run.id)
            relay.is_open = True
            await until(platform)
