"""The Temporal engine against a bare Temporal workflow, with one to four workers, and what they cost the server.

python -m benchmarks.cluster [SECONDS]

`temporal` must be on PATH. Its development server runs in memory, which is the baseline's best case. Our steps are
`write` tools that do nothing, each with its intent synced to the server's disk first. Runs are started over HTTP.
"""

import asyncio
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

import aiohttp
import psutil
import uvloop
from temporalio.client import Client

from benchmarks.bare_temporal import QUEUE, Steps
from tests.support.cluster import Cluster, Temporal
from tests.support.sandbox import wait_for

CEILING = 1.5
LENGTHS = (1, 10, 100)
SCALED = (1, 10, 1000)
"""With the last, Temporal has little to do, and leaves the cores to the server and the workers."""
AT_ONCE = 50


def manifests():
    lengths = sorted({*LENGTHS, *SCALED})
    agent = f"{{kind: Agent, name: a, skills: {[f's{it}' for it in lengths]}, grants: [{{allow: t.step}}]}}"

    def skill(length):
        steps = {
            f"x{n}": {"tool": "t.step", "with": {"number": n}, "after": [f"x{n - 1}"] * bool(n)} for n in range(length)
        }
        return f"{{kind: Skill, name: s{length}, steps: {steps}, output: '{{{{ steps.x{length - 1} }}}}'}}"

    return "\n---\n".join([agent, *map(skill, lengths)])


async def load(run, length, at_once, seconds):
    """The time of each run, and the time of all."""
    times, began = [], time.perf_counter()

    async def keep_running():
        while (start := time.perf_counter()) < began + seconds:
            assert await run(length) == length - 1
            times.append(time.perf_counter() - start)

    await asyncio.gather(*(keep_running() for _ in range(at_once)))
    return times, time.perf_counter() - began


def cpu(processes):
    return sum(sum(psutil.Process(it.pid).cpu_times()[:2]) for it in processes)


async def compare(ours, bare, seconds):
    worst = 0
    print("ms a step       agentsd     bare  ratio")
    for at_once, length in (
        (at_once, length) for at_once in (1, AT_ONCE) for length in LENGTHS if at_once * length < 1000
    ):
        costs = []
        for run in (ours, bare):
            times, whole = await load(run, length, at_once, seconds)
            costs.append((statistics.median(times) if at_once == 1 else whole / len(times)) / length)
        worst = max(worst, ratio := costs[0] / costs[1])
        print(f"{at_once:2} × {length:3} steps {costs[0] * 1e3:8.2f} {costs[1] * 1e3:8.2f} {ratio:6.2f}", flush=True)
    return worst


async def scale(ours, cluster, temporal, seconds):
    """A server's Python runs on one core, so its CPU time for a run bounds the rate, however many workers there are."""
    print("workers steps  runs/s steps/s | CPU ms a run: server workers Temporal | the server is full at runs/s")
    for count in range(1, 5):
        while len(cluster.workers) < count:
            await asyncio.to_thread(started, cluster.spawn_worker())
        await load(ours, 10, AT_ONCE, 1)
        for length in SCALED:
            groups = [cluster.server.process], cluster.workers, [temporal.process]
            before = list(map(cpu, groups))
            times, whole = await load(ours, length, AT_ONCE, seconds)
            server, workers, broker = ((cpu(it) - used) / len(times) for it, used in zip(groups, before, strict=True))
            rate = len(times) / whole
            print(
                f"{count:7} {length:5} {rate:7.0f} {rate * length:7.0f} | {server * 1e3:20.2f} {workers * 1e3:7.2f} "
                f"{broker * 1e3:8.2f} | {1 / server:.0f}",
                flush=True,
            )


def started(worker):
    wait_for(lambda: "takes runs" in worker.log.read_text(), "a worker to start")


async def measure(cluster, temporal, seconds):
    client = await Client.connect(temporal.target)

    async def bare(length):
        return await client.execute_workflow(Steps.run, length, id=uuid.uuid4().hex, task_queue=QUEUE)

    async with aiohttp.ClientSession(cluster.url, headers={"Authorization": f"Bearer {cluster.token}"}) as http:

        async def ours(length):
            async with http.post("/api/v1/runs", json={"agent": "a", "skill": f"s{length}", "wait": True}) as answer:
                return (await answer.json())["output"]

        for run in (ours, bare):
            await load(run, 10, 5, 2)
        worst = await compare(ours, bare, seconds)
        await scale(ours, cluster, temporal, seconds)
    return worst


def main(seconds=6):
    with (
        tempfile.TemporaryDirectory(prefix="cluster-") as folder,
        Temporal(Path(folder)) as temporal,
        closing(Cluster(Path(folder, "project"), temporal)) as cluster,
        subprocess.Popen([sys.executable, "-m", "benchmarks.bare_temporal", temporal.target]) as baseline,
    ):
        try:
            cluster.tools("@tool\nasync def step(number: int) -> int:\n    return number")
            cluster.manifests(manifests())
            cluster.cli("apply", "--yes")
            started(cluster.serve().workers[0])
            worst = uvloop.run(measure(cluster, temporal, seconds))
        finally:
            baseline.kill()
    sys.exit(f"above the ceiling of {CEILING}" if worst > CEILING else 0)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
