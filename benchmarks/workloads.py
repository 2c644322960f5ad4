"""Times one workload on one contender, in this process, and prints one line of JSON.

    python -m benchmarks.workloads CONTENDER[:VARIANT] WORKLOAD [MODEL_URL]

Set-up and one warm-up run are not timed. Every run's answer is checked.
"""

import asyncio
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUSY_SECONDS = 10
"""A load lasts this long, so that a fast contender crosses as many checkpoints as it would in use."""


async def timed(run, expected):
    start = time.perf_counter()
    answer = await run()
    elapsed = time.perf_counter() - start
    if answer != expected:
        raise RuntimeError(f"expected {expected!r}, got {answer!r}")
    return elapsed * 1000


def figures(times, value):
    times = sorted(times)
    return {"value": value, "p99_ms": times[int(len(times) * 0.99)], "worst_ms": times[-1]}


async def one_at_a_time(run, expected, count):
    await timed(run, expected)
    times = [await timed(run, expected) for _ in range(count)]
    return figures(times, statistics.median(times))


async def under_load(run, expected, at_once, units):
    await timed(run, expected)
    times, start = [], time.perf_counter()

    async def keep_running():
        while time.perf_counter() - start < BUSY_SECONDS:
            times.append(await timed(run, expected))

    await asyncio.gather(*(keep_running() for _ in range(at_once)))
    return figures(times, len(times) * units / (time.perf_counter() - start))


async def measure(contender, variant, workload, folder, url):
    if workload == "cold":
        command = contender.cold(variant, folder)

        async def run_command():
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()

        return await one_at_a_time(run_command, "1", 5)
    if workload in ("loop", "loops"):
        async with contender.loop(variant, folder, url) as run:
            return await (one_at_a_time(run, "done 5", 100) if workload == "loop" else under_load(run, "done 5", 50, 1))
    async with contender.graphs(variant, folder) as (chain, fan_out):
        measures = {
            "chain": lambda: one_at_a_time(lambda: chain(10), 10, 100),
            "long": lambda: one_at_a_time(lambda: chain(1000), 1000, 3),
            "fan-out": lambda: one_at_a_time(lambda: fan_out(200), 200, 10),
            "many": lambda: under_load(lambda: chain(10), 10, 100, 10),
        }
        return await measures[workload]()


def main(who, workload, url=None):
    name, _, variant = who.partition(":")
    contender = importlib.import_module(f"benchmarks.contenders.on_{name}")
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        print(json.dumps(asyncio.run(measure(contender, variant, workload, Path(folder), url))))


if __name__ == "__main__":
    main(*sys.argv[1:])
