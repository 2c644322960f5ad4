"""Webhooks under load, against a bare Starlette route, events beside webhooks, and the cost of many schedules.

python -m benchmarks.triggers [rate] [kills] [events] [idle] [due] [--deliveries N]
"""

import argparse
import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import uvloop

from agentsd.contracts.events import RUN_SUCCEEDED
from agentsd_cli.garbage import collect_briefly
from tests.support import deliveries
from tests.support.hosted import hosted
from tests.support.sandbox import Sandbox
from tests.support.scheduling import AT, scheduling, trigger

RATE_FLOOR = 0.2
IDLE_CEILING = 0.01
SCHEDULES = 10_000
EVENTS_FLOOR = 0.15
"""An event costs two runs, its sender's and its own."""
STALL_CEILING = 0.02
"""The share of the whole burst for which the event loop may stand still at a time."""
CREATE_CEILING = 3
RELAY = """
    {kind: Agent, name: a, skills: [send, keep], grants: [{allow: [event.emit, memory.set]}]}
    ---
    {kind: Skill, name: send, steps: {go: {tool: event.emit, with: {channel: news}}}}
    ---
    {kind: Skill, name: keep, steps: {keep: {tool: memory.set, with: {key: last, value: 1}}}}
    ---
    {kind: Trigger, name: t, event: news, agent: a, skill: keep}
"""


async def timed(load, count, then=None):
    began = time.perf_counter()
    await load.send(lambda: load.sent >= count)
    if then:
        await then
    rate, latencies = count / (time.perf_counter() - began), load.latencies
    p50, p99 = (statistics.quantiles(latencies, n=100)[index] * 1000 for index in (49, 98))
    return rate, f"{rate:7,.0f} a second; p50 {p50:.1f} ms, p99 {p99:.1f} ms, worst {max(latencies) * 1000:.0f} ms"


async def rate(project, count):
    bare, ours = deliveries.Load(), deliveries.Load(bodies=5000)
    with subprocess.Popen([sys.executable, "-m", "benchmarks.bare_hook"], stdout=subprocess.PIPE) as process:
        try:
            bare.port = int(process.stdout.readline())
            await bare.send(lambda: bare.sent >= 64)
            bare.latencies.clear()
            baseline, line = await timed(bare, count)
        finally:
            process.terminate()
    print(f"bare Starlette {line}")

    deliveries.apply(project, 0)
    server = deliveries.start(project, ours)
    measured, line = await timed(ours, count, deliveries.drained(server))
    stored = sum(file.stat().st_size for file in (project.root / ".platform").glob("state.duckdb*"))
    print(f"agentsd        {line}; answers {dict(ours.statuses)}")
    print(f"{count * 10_240 / 1e6:,.0f} MB of deliveries, in a store of {stored / 1e6:,.0f} MB")
    deliveries.check(project, ours)
    print(f"ratio {measured / baseline:.2f}, and the floor is {RATE_FLOOR}")
    return measured / baseline >= RATE_FLOOR


async def kills(project, count):
    load = deliveries.Load()
    await deliveries.kill_and_reload(project, load, rounds=10, each=count // 20)
    repeats = sum(b"duplicate" in answer for answer in load.acknowledged.values())
    print(f"10 kills and 10 reloads: {load.sent:,} deliveries, {repeats} of them repeats, each with one run")
    return True


async def idle(project, _):
    month = (time.gmtime().tm_mon + 5) % 12 + 1
    schedule = "{{kind: Trigger, name: t{0}, cron: '{1} {2} {3} {4} *', agent: a, message: Go}}"
    triggers = [schedule.format(n, n % 60, n // 60 % 24, n // 1440 + 1, month) for n in range(SCHEDULES)]
    project.manifests("\n---\n".join(["{kind: Agent, name: a}", *triggers]))
    project.cli("apply", "--yes")
    process = psutil.Process(project.serve().process.pid)
    while process.cpu_percent(2) > 20:  # it is still working out their next times
        pass
    share = process.cpu_percent(65) / 100
    print(f"{SCHEDULES:,} idle schedules: {share:.2%} of a core, and {process.memory_info().rss / 1e6:.0f} MB")
    return share < IDLE_CEILING


async def events(project, count):
    count, ended = count // 10, 0

    def notice(rows):
        nonlocal ended
        ended += sum(row[5] == RUN_SUCCEEDED for row in rows or ())

    async def rate_of(skill, runs):
        async def caller():
            for _ in range(count // 64):
                await platform.runs.start("a", skill=skill)

        began, goal = time.perf_counter(), ended + count // 64 * 64 * runs
        await asyncio.gather(*(caller() for _ in range(64)))
        while ended < goal:
            await asyncio.sleep(0.005)
        return count // 64 * 64 / (time.perf_counter() - began)

    async with hosted(project, RELAY) as (platform, _):
        platform.core.store.observe(notice)
        direct, relayed = await rate_of("keep", 1), await rate_of("send", 2)
    print(f"one-step runs: {direct:,.0f} a second when started, and {relayed:,.0f} through event.emit")
    print(f"ratio {relayed / direct:.2f}, and the floor is {EVENTS_FLOOR}")
    return relayed / direct >= EVENTS_FLOOR


async def due(project, _):
    watcher, stalls = "{kind: Agent, name: w, grants: [{allow: schedule.*}]}", []

    async def watch_the_loop():
        while True:
            began = time.perf_counter()
            await asyncio.sleep(0.001)
            stalls.append(time.perf_counter() - began)

    async def cost_of_creating():
        began = time.perf_counter()
        for n in range(10):
            await it.platform.tools.call("w", "schedule.create", {"message": "Go", "every": "9d"}, user=f"{began} {n}")
            await it.scheduler.tick()
        return (time.perf_counter() - began) / 10

    collect_briefly()
    async with scheduling(project, watcher) as it:
        alone = await cost_of_creating()
        for first in range(0, SCHEDULES, 1000):
            some = (trigger(name=f"t{n}", says=f"{n} {AT}") for n in range(first, first + 1000))
            project.write(f"agents.d/{first}.yaml", "\n---\n".join(some))
        await it.apply(watcher)
        await it.scheduler.tick()
        beside = await cost_of_creating()
        watching, began = asyncio.create_task(watch_the_loop()), time.perf_counter()
        it.now += 1800
        await it.scheduler.tick()
        took = time.perf_counter() - began
        watching.cancel()
    print(f"schedule.create: {alone * 1000:.1f} ms alone, and {beside * 1000:.1f} ms beside {SCHEDULES:,} schedules")
    worst = max(stalls)
    print(f"{SCHEDULES:,} due at once: {took:.1f} s; the event loop stood still for {worst * 1000:.0f} ms at worst")
    return beside / alone <= CREATE_CEILING and worst / took <= STALL_CEILING


def main():
    parts = {"rate": rate, "kills": kills, "events": events, "idle": idle, "due": due}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--deliveries", type=int, default=40_000)
    options, missed = parser.parse_args(), []
    for name in options.parts:
        with tempfile.TemporaryDirectory() as folder, closing(Sandbox(Path(folder, "project"))) as project:
            missed += [] if uvloop.run(parts[name](project, options.deliveries)) else [name]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
