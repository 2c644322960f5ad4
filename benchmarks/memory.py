"""What a step of key-value memory costs, as a ratio to a step of a tool that does nothing, in the same run.

    python -m benchmarks.memory [--keys N] [--rounds N]

The agent holds N values meanwhile. The store is made in TMPDIR, which must be a real disk. It exits with 1 if a step
costs more than its target.
"""

import argparse
import asyncio
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from agentsd import Platform

STEPS = 20
TOOLS = """
from agentsd import tool

@tool(effect="read")
async def nothing(key: str) -> int:
    return 1
"""


class Workload(NamedTuple):
    calls: list[tuple[str, dict]]
    """The steps of a run go round these."""
    at_most: float | None
    new_keys: bool = False


GET, SET = ("memory.get", {}), ("memory.set", {"value": 1})
WORKLOADS = {
    "nothing": Workload([("t.nothing", {})], None),
    "set": Workload([SET], 1.5),
    "get": Workload([GET], 2),
    "set-then-get": Workload([SET, GET], 2),
    "increment": Workload([("memory.increment", {})], 3),
    "claim-a-new-key": Workload([("memory.set_if_absent", {"value": 1})], 3, new_keys=True),
}


def skill(name, workload):
    steps = {}
    for number in range(STEPS):
        tool, arguments = workload.calls[number % len(workload.calls)]
        key = f"{{{{ run.id }}}}/{number}" if workload.new_keys else name
        steps[f"s{number}"] = {
            "tool": tool,
            "with": {"key": key, **arguments},
            "after": [f"s{number - 1}"] * bool(number),
        }
    return {"kind": "Skill", "name": name, "steps": steps, "output": f"{{{{ steps.s{STEPS - 1} }}}}"}


def write_project(root):
    manifests = [
        {"kind": "Agent", "name": "a", "grants": [{"allow": "*"}]},
        {"kind": "Toolset", "name": "t", "python": "t.py"},
        *(skill(name, workload) for name, workload in WORKLOADS.items()),
    ]
    (root / "agents.d").mkdir()
    (root / "agents.d" / "all.yaml").write_text("\n---\n".join(map(json.dumps, manifests)))
    (root / "t.py").write_text(TOOLS)


async def per_step(platform, name, at_once):
    start = time.perf_counter()
    runs = await asyncio.gather(*(platform.run("a", skill=name) for _ in range(at_once)))
    elapsed = time.perf_counter() - start
    if wrong := [run for run in runs if run.status != "succeeded" or (name != "set" and not run.output)]:
        raise RuntimeError(f"{name} went wrong: {wrong[0]}")
    return elapsed * 1000 / STEPS / at_once


async def measure(root, keys, rounds):
    met = True
    async with Platform.open(root) as platform:
        await platform.apply(await platform.plan())
        await asyncio.gather(*(platform.memory.set("a", key, 1) for key in ["get", *map(str, range(keys))]))
        for at_once in (1, 50):
            times = {name: [] for name in WORKLOADS}
            for _ in range(rounds + 1):  # the workloads take turns, and the first round warms up
                for name, its in times.items():
                    its.append(await per_step(platform, name, at_once))
            medians = {name: statistics.median(its[1:]) for name, its in times.items()}
            print(f"\n{at_once} at once, {STEPS} steps a run, {keys:,} values held")
            for name, workload in WORKLOADS.items():
                ratio = medians[name] / medians["nothing"]
                missed = bool(workload.at_most and ratio > workload.at_most)
                target = f"at most {workload.at_most}×{'. MISSED' * missed}" if workload.at_most else ""
                print(f"  {name:16} {medians[name]:7.3f} ms a step {ratio:6.2f}×   {target}", flush=True)
                met &= not missed
        if (counted := await platform.memory.get("a", "increment")) != (rounds + 1) * STEPS * 51:
            raise RuntimeError(f"the counter ended at {counted}")
    return met


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--keys", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=15)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="benchmark-") as folder:
        write_project(Path(folder))
        return 0 if asyncio.run(measure(Path(folder), options.keys, options.rounds)) else 1


if __name__ == "__main__":
    sys.exit(main())
