"""Checks that memory, latency and storage do not grow faster than the job. Exits with 1 if a target is missed.

python -m benchmarks.footprint [waiting|history|conversation|endurance ...]
"""

import asyncio
import gc
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil

from agentsd import Platform
from benchmarks.contenders.on_agentsd import applied, chain
from benchmarks.instant_model import instant_model

APPROVED = {
    "kind": "Agent",
    "name": "careful",
    "skills": ["chain-1"],
    "grants": [{"allow": "work.step", "approval": "required"}],
}


def megabytes():
    gc.collect()
    return psutil.Process().memory_info().rss / 1e6


async def run_many(platform, count, agent, skill, status="succeeded"):
    remaining = iter(range(count))

    async def keep_running():
        for _ in remaining:
            if (run := await platform.run(agent, skill=skill)).status != status:
                raise RuntimeError(f"expected {status}, got {run}")

    await asyncio.gather(*(keep_running() for _ in range(100)))


async def waiting(folder):
    async with applied(folder, [chain(1)], [APPROVED]) as platform:
        await run_many(platform, 1, "careful", "chain-1", "waiting")
        before = megabytes()
        await run_many(platform, 10_000, "careful", "chain-1", "waiting")
        cost = megabytes() - before
        tasks = len(asyncio.all_tasks()) - 1
    yield cost < 100, f"10,000 waiting runs: {cost:.0f} MB (under 100), {tasks} tasks"


async def history(folder):
    """The small store has enough runs to fill a page. The two take turns, so that they share the machine's moods."""
    stores = {folder / "small": 50, folder / "large": 1_000_000 // 44 + 1}
    for project, runs in stores.items():
        async with applied(project, [chain(10)]) as platform:
            await run_many(platform, runs, "worker", "chain-10")
            stored = (await platform.runs.timeline(limit=1))[0].seq
    times = {(job, project): [] for job in ("opening the store", "listing runs", "a new run") for project in stores}

    async def timed(job, project, work):
        start = time.perf_counter()
        await work
        times[job, project].append((time.perf_counter() - start) * 1000)

    for _ in range(21):
        for project in stores:
            async with Platform.open(project) as platform:
                await timed("opening the store", project, platform.core.current())
                await timed("listing runs", project, platform.runs.list())
                await platform.run("worker", skill="chain-10")  # loads the tools' code
                await timed("a new run", project, platform.run("worker", skill="chain-10"))
    for job in dict.fromkeys(job for job, _ in times):
        small, large = (statistics.median(times[job, project]) for project in stores)
        yield (
            large <= 2 * small,
            f"{job}, {stored:,} events: {large:.1f} ms against {small:.1f}, {large / small:.2f}× (at most 2)",
        )


async def conversation(folder):
    """It counts the bytes that are stored, before compression, which would hide a repeated history."""
    with instant_model() as url:
        model = {"kind": "Model", "name": "default", "model": "openai/gpt-4o-mini", "base_url": url}
        async with applied(folder, [], [model, {"kind": "Agent", "name": "talker"}]) as platform:
            sizes = []
            for turn in range(1, 601):
                await platform.run("talker", f"Message {turn}. " + "Some words. " * 40, thread="one")
                if turn % 200 == 0:
                    stored = await platform.runs.timeline(limit=10**6)
                    sizes.append(sum(len(str(event.data)) + len(str(event.payload)) for event in stored))
    first, last = sizes[0] / 200, (sizes[2] - sizes[1]) / 200
    yield (
        last <= 1.1 * first,
        f"a conversation: {first:,.0f} bytes a turn at first, {last:,.0f} after 400 turns (at most 1.1×)",
    )


async def endurance(folder):
    async with applied(folder, [chain(10)]) as platform:
        readings = []
        for _ in range(10):
            await run_many(platform, 10_000, "worker", "chain-10")
            readings.append(megabytes())
    early, late = max(readings[2:5]), max(readings[7:])
    shown = " ".join(f"{reading:.0f}" for reading in readings)
    yield late <= 1.1 * early, f"100,000 runs: {shown} MB after each 10,000; {late / early:.2f}× (at most 1.1)"


CHECKS = {check.__name__: check for check in (waiting, history, conversation, endurance)}


async def report(check):
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        found = [finding async for finding in check(Path(folder))]
    for met, text in found:
        print("met   " if met else "MISSED", text)
    return all(met for met, _ in found)


def main(names):
    """Each check has a process of its own."""
    if len(names) == 1:
        return 0 if asyncio.run(report(CHECKS[names[0]])) else 1
    return max(subprocess.run([sys.executable, "-m", "benchmarks.footprint", it]).returncode for it in names or CHECKS)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
