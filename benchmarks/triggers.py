"""Webhooks under load, against a bare Starlette route, and the cost of idle schedules.

python -m benchmarks.triggers [rate] [kills] [idle] [--deliveries N]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import uvloop

from tests.support import deliveries
from tests.support.sandbox import Sandbox

RATE_FLOOR = 0.2
IDLE_CEILING = 0.01
SCHEDULES = 10_000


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
    print(f"10 kills and 10 reloads: {load.sent:,} deliveries, {load.statuses[200]} of them repeats, each with one run")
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


def main():
    parts = {"rate": rate, "kills": kills, "idle": idle}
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
